# Temporal's dynamic configuration. `dws dev` gives its server the same.

# How often a second the server may look for tasks to hand out. The default of 20 makes each task wait its turn.
history.transferProcessorMaxPollRPS:
  - value: 1000

# Lets a worker run an activity that it has just scheduled, without a trip through the task queue.
system.enableActivityEagerExecution:
  - value: true
