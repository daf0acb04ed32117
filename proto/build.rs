//! Compiles every `.proto` file under `redstone/`, with no need for `protoc`.

use std::error::Error;
use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=redstone");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for part in ["internal", "v1"] {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(format!("redstone/{part}")).into_iter().flatten() {
            files.push(entry?.path());
        }
        files.sort();
        let descriptors = protox::compile(files, ["."])?;
        std::fs::write(out.join(format!("{part}.bin")), descriptors.encode_to_vec())?;
        tonic_prost_build::configure().compile_fds(descriptors)?;
    }
    Ok(())
}
