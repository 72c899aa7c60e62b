add_library(restart STATIC handover.c request.c restarter.c)
target_link_libraries(restart PUBLIC daemon protocol external::ev)
