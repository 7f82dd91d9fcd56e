add_executable(krerun-agent
  main.c
  check.c check_view.c child.c executor/channel.c executor/cuda.c executor/executor.c executor/gpu.c
  executor/inspection.c executor/oracle.c executor/placement.c
  executor/program.c executor/recompute.c executor/rerun.c executor/sandbox.c
  executor/telemetry.c executor/timer.c executor/workspace.c job.c join.c link.c membership.c
  outbox.c run.c supervisor.c)
target_link_libraries(krerun-agent PRIVATE
  krerun_kernels krerun_http PkgConfig::libzmq PkgConfig::libseccomp ${CMAKE_DL_LIBS})
