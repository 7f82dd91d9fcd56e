add_library(krerun_kernels STATIC builtin.c element.c half.c inputs.c packing.c)
target_link_libraries(krerun_kernels PUBLIC krerun_protocol)

embed_text(krerun_kernels harness_ptx device/harness.ptx)
foreach(operation vecadd_u32 vectoradd)
  embed_text(krerun_kernels ${operation}_definition ${operation}/operation.json)
  embed_text(krerun_kernels ${operation}_plan ${operation}/plan.json)
  embed_text(krerun_kernels ${operation}_ptx ${operation}/kernel.ptx)
endforeach()
