add_executable(simulator
  client.c
  etcd.c
  faults.c
  head.c
  head_faults.c
  heads.c
  health.c
  limits.c
  machine.c
  main.c
  mix.c
  network.c
  people.c
  questions.c
  rest.c
  rules.c
  shares.c
  starts.c
  ties.c
  told.c
  usage.c
  workload.c
  world.c
)
target_link_libraries(simulator PRIVATE memory_disk memory_etcd inert_machine protocol_json)

# The two builds take different seeds.
if(GANGWAY_SANITIZE)
  add_test(NAME simulator COMMAND simulator --seed 1000000 --count 300)
else()
  add_test(NAME simulator COMMAND simulator --seed 1 --count 2000)
endif()

# Seeds that met a case too rare for those. A change to the workload gives a seed another story.
foreach(seed
  7285 # a later group is placed, and then the same turn drains a GPU that the start counted on
  82832 # the first gains its guarantee and loses it to a teammate within one turn
  405111 # one of a higher priority puts the start off, others pass, and the same turn cancels it
  666823 # a short group is behind an evictor, and the first of its line is not
  710737 # a borrower is preempted, placed and aborted between two checks
  729983 # an agent first looks at a GPU while a rank has it and an earlier one's memory is held
  748475 # an earlier job is let in and placed in the turn that gives the first its start
  758311 # a start ends the earmark on a limit, so that eight teammates go ahead of it
  792571 # teammates pass the first, and the same turn lowers their limit
  835316 # a sleeping group gets its start, and so moves ahead of a pass that has yet to judge it
  854861 # a node is drained and back within one turn, and a later group is placed in between
  905237 # one of a higher priority takes the start, another passes, and the same turn removes it
  991270 # a later group is placed, and then a removal in the same turn gives the first a start
)
  add_test(NAME simulator-${seed} COMMAND simulator --seed ${seed})
endforeach()
