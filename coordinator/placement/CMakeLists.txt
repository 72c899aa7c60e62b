add_library(placement STATIC
  arrange.c
  explain.c
  fleet.c
  footprint.c
  index.c
  levels.c
  load.c
  matching.c
  mix.c
  one_host.c
  pack.c
  placement.c
  problem.c
  search.c
  seating.c
  shortlist.c
  spread.c
  survey.c
  tree.c
  waitlist.c
  what_if.c
  worth.c
)
target_link_libraries(placement PUBLIC protocol common)
