add_library(agent_core STATIC
  agent.c
  answers.c
  attempt_memory.c
  bundles.c
  environment.c
  findings.c
  gpus.c
  group_labels.c
  handover.c
  health.c
  health_handover.c
  holdings.c
  identity.c
  inquiries.c
  leases.c
  memory_rule.c
  uplink.c
  usage.c
  worlds.c
)
target_link_libraries(agent_core PUBLIC protocol)
