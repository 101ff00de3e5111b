//! Warns that a build without `--cfg madsim` contains only stubs, so that it is not mistaken for a check of the code.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_MADSIM").is_none() {
        println!(
            "cargo::warning=this build contains only stubs. `cargo fuzz run`, `tmin`, `cmin` and `fmt` build the \
             target next; `build`, `check` and `coverage` need RUSTFLAGS=\"--cfg madsim\""
        );
    }
}
