file(GLOB loops src/kernels/*.c src/ops/*.c)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<BOOL:${BELAY_SANITIZE}>>:-O3>)

# One program serves every CPU: only the folder of an instruction set is compiled for it.
function(belay_instruction_set folder)
  file(GLOB sources src/kernels/${folder}/*.c)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

set(avx2 -mavx2 -mfma -mf16c)
belay_instruction_set(avx2 ${avx2})
belay_instruction_set(avx_vnni ${avx2} -mavxvnni)
belay_instruction_set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
belay_instruction_set(dotprod -march=armv8.2-a+dotprod)
belay_instruction_set(i8mm -march=armv8.2-a+dotprod+i8mm)
