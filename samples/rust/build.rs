//! Compiles the kernel to a static library, and tells Cargo what it depends on.
use std::{env, fs, path::PathBuf, process::Command};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let on_cpu = env::var_os("CARGO_FEATURE_CPU").is_some();
    let status = Command::new(env::var_os("TLC").unwrap_or("tlc".into()))
        .args(["../axpy.tl", "-DN=dynamic", "-t", if on_cpu { "cpu" } else { "sm_80,sm_90" }, "-MD", "-o"])
        .arg(out.join("libaxpy.a"))
        .status()
        .expect("cannot run tlc; put it on PATH, or set TLC");
    assert!(status.success(), "tlc failed");

    // The depfile ends with a line "INPUT:" for each input.
    for line in fs::read_to_string(out.join("libaxpy.d")).unwrap().lines() {
        if let Some(input) = line.strip_suffix(':') {
            println!("cargo:rerun-if-changed={}", input.replace('\\', "").replace("$$", "$"));
        }
    }
    println!("cargo:rerun-if-env-changed=TLC");
    println!("cargo:rustc-link-search={}", out.display());
    println!("cargo:rustc-link-lib=static=axpy");

    // The launcher needs no CUDA library; this program does, for its memory.
    if !on_cpu {
        let toolkit = env::var("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
        println!("cargo:rustc-link-search={toolkit}/lib64");
        println!("cargo:rustc-link-lib=static=cudart_static");
        println!("cargo:rustc-link-lib=stdc++");
    }
}
