# What the token turns into. Nettle is GnuTLS's own cryptography; GnuTLS is loaded when needed.
add_library(credentials STATIC certificate.c credentials.c dashboard_key.c personal_token.c
  seal.c tls_library.c)
target_link_libraries(credentials PUBLIC
  common external::gnutls external::hogweed external::nettle external::gmp Threads::Threads
  ${CMAKE_DL_LIBS})
target_compile_definitions(credentials PRIVATE
  GNUTLS_FILE="libgnutls$<$<BOOL:${SKBUILD}>:-gangway>.so.30")

# LeakSanitizer crashes on the thread-local data of a library that is loaded late.
if(GANGWAY_SANITIZE)
  target_link_libraries(credentials PUBLIC -Wl,--push-state,--no-as-needed,-lgnutls,--pop-state)
endif()
