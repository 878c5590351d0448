# The cluster that `run` starts. docs/flink.md explains the settings that a real one needs too.
jobmanager.rpc.address: localhost
jobmanager.rpc.port: 6123
jobmanager.bind-host: localhost
rest.address: localhost
rest.bind-address: localhost
taskmanager.host: localhost
taskmanager.bind-host: localhost
classloader.resolve-order: parent-first
# Beam's threads outlive a job and keep its class loader. With the check on, a later job hangs.
classloader.check-leaked-classloader: false

taskmanager.memory.network.min: 512m
taskmanager.memory.network.max: 512m
taskmanager.memory.managed.size: 1g
# All rounds' tasks are deployed at once, which keeps a task manager from answering for a while.
pekko.ask.timeout: 5 min
heartbeat.timeout: 300000
jobmanager.execution.failover-strategy: full
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 2

# Flink's own start scripts would work these out.
taskmanager.cpu.cores: 2
taskmanager.memory.task.heap.size: 2g
taskmanager.memory.task.off-heap.size: 1g
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 256m
taskmanager.memory.jvm-overhead.max: 256m
