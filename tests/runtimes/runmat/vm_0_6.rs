//! RunMat 0.6, with its in-process stand-in for a GPU.

pub fn run(source: &str) {
    runmat_accelerate::simple_provider::register_inprocess_provider();
    let tree = runmat_parser::parse(source).unwrap();
    let lowered = runmat_hir::lower(&tree, &runmat_hir::LoweringContext::empty()).unwrap();
    let hir = lowered.assembly;
    let mir = runmat_mir::lowering::lower_assembly(&hir).unwrap();
    let bytecode = runmat_vm::compile(&hir, &mir, hir.entrypoints[0].id).unwrap();
    futures::executor::block_on(runmat_vm::interpret(&bytecode)).unwrap();
}
