//! Moves whole TOML tables. One may be spread over many headings, which spans alone cannot follow.

use toml_edit::{DocumentMut, TableLike};

use super::{HostFile, InstallError};

pub fn edit_toml(
    file: &HostFile,
    text: &str,
    group: &[&str],
    edit: impl FnOnce(&mut dyn TableLike),
) -> Result<String, InstallError> {
    let mut document = parse_toml(file, text)?;
    edit(
        toml_table(&mut document, group)
            .ok_or_else(|| file.unsafe_to_edit("its servers are not a table"))?,
    );
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

pub fn parse_toml(file: &HostFile, text: &str) -> Result<DocumentMut, InstallError> {
    text.parse().map_err(|error: toml_edit::TomlError| file.unsafe_to_edit(error.message()))
}

pub fn toml_table<'a>(
    document: &'a mut DocumentMut,
    keys: &[&str],
) -> Option<&'a mut dyn TableLike> {
    let root: &mut dyn TableLike = document.as_table_mut();
    keys.iter().try_fold(root, |table, key| table.get_mut(key)?.as_table_like_mut())
}
