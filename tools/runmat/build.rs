fn main() -> Result<(), pkg_config::Error> {
    let library = pkg_config::Config::new()
        .cargo_metadata(false)
        .probe("tensortrace")?;
    for path in library.link_paths {
        println!("cargo:rustc-link-search=native={}", path.display());
        println!("cargo:rerun-if-changed={}/libtensortrace.a", path.display());
    }
    println!("cargo:rustc-link-lib=static=tensortrace");
    Ok(())
}
