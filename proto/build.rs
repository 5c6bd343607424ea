//! Compiles the contracts with protox, so that building needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use protox::{
    file::{ChainFileResolver, DescriptorSetFileResolver, GoogleFileResolver, IncludeFileResolver},
    prost_reflect::DescriptorPool,
};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=loyaltymesh");

    let annotations = fs::read(env::var("DEP_TEMPORALIO_PROTOS_DESCRIPTOR_PATH")?)?;
    let mut imports = ChainFileResolver::new();
    imports.add(IncludeFileResolver::new(".".into()));
    imports.add(GoogleFileResolver::new());
    imports.add(DescriptorSetFileResolver::decode(annotations.as_slice())?);

    let mut files = Vec::new();
    for package in fs::read_dir("loyaltymesh")? {
        for file in fs::read_dir(package?.path().join("v1"))? {
            files.push(file?.path());
        }
    }
    files.sort();

    let mut compiler = protox::Compiler::with_file_resolver(imports);
    compiler.include_imports(true).include_source_info(true).open_files(files)?;

    // Only this encoding keeps the `google.api.http` options, which the gateway routes by.
    let mut pool = DescriptorPool::decode(compiler.encode_file_descriptor_set().as_slice())?;
    // Without `google.rpc`, grpcurl, the REST transcoder and the dashboard cannot read an error's details.
    pool.decode_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.pb");
    fs::write(&descriptors, pool.encode_to_vec())?;
    println!("cargo:descriptors={}", descriptors.display());

    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    tonic_prost_build::configure()
        .compile_fds_with_config(compiler.file_descriptor_set(), messages)?;
    Ok(())
}
