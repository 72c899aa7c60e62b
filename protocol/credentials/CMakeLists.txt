add_library(credentials STATIC credentials.c dashboard_key.c)
target_link_libraries(credentials PUBLIC common external::mbedx509 external::mbedcrypto)
