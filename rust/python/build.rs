//! Copies each data set's description and game from `data/` to where maturin packs them into the
//! wheel (see `include` in pyproject.toml).

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let data = Path::new("../../data");
    println!("cargo:rerun-if-changed={}", data.display());
    let sets = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("sets");
    for entry in fs::read_dir(data)? {
        let entry = entry?;
        if entry.path().join("description.toml").is_file() {
            let folder = sets.join(entry.file_name());
            fs::create_dir_all(&folder)?;
            for name in ["description.toml", "game.toml"] {
                fs::copy(entry.path().join(name), folder.join(name))?;
            }
        }
    }
    Ok(())
}
