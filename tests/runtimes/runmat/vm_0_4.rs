//! RunMat 0.4, with its in-process stand-in for a GPU.

pub fn run(source: &str) {
    runmat_accelerate::simple_provider::register_inprocess_provider();
    let tree = runmat_parser::parse(source).unwrap();
    let lowered = runmat_hir::lower(&tree, &runmat_hir::LoweringContext::empty()).unwrap();
    futures::executor::block_on(runmat_vm::execute(&lowered.hir)).unwrap();
}
