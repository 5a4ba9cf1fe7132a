//! Finds the code objects in a file of any kind.

use std::borrow::Cow;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{ELFMAG, EM_AMDGPU};
use object::read::elf::{FileHeader, SectionHeader};

use crate::bundle;
use crate::code_object::{Header, processor_of};
use crate::compression::Compressed;
use crate::error::{Error, Locate};

/// One code object in a file, not yet decompressed or checked.
#[derive(Clone, Debug)]
pub struct Image<'data> {
    pub(crate) target_id: String,
    pub(crate) offset: u64,
    pub(crate) stored: Stored<'data>,
}

#[derive(Clone, Debug)]
pub(crate) enum Stored<'data> {
    Plain(&'data [u8]),
    /// A range of what the stream decompresses to.
    Compressed(Compressed<'data>, Range<u64>),
}

impl<'data> Image<'data> {
    /// The processor and the features that a bundle names with it, such as `gfx90a:xnack-`.
    pub fn target_id(&self) -> &str {
        &self.target_id
    }

    /// The processor alone, such as `gfx90a`.
    pub fn processor(&self) -> &str {
        self.target_id.split(':').next().unwrap_or_default()
    }

    /// Where it starts in the file; if it is compressed, where its bundle does.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its bytes, for [`CodeObject::parse`](crate::CodeObject::parse). Each call decompresses anew.
    pub fn bytes(&self) -> Result<Cow<'data, [u8]>, Error> {
        match &self.stored {
            Stored::Plain(bytes) => Ok(Cow::Borrowed(bytes)),
            Stored::Compressed(compressed, range) => {
                let bytes = compressed.extract(range.clone());
                bytes
                    .map(Cow::Owned)
                    .reading("compressed bundle", self.offset)
            }
        }
    }
}

/// Lists, in file order, the code objects of a bare code object, a run of offload bundles, or a host
/// program or library. Of a compressed bundle only the directory is decompressed.
pub fn images(data: &[u8]) -> Result<Vec<Image<'_>>, Error> {
    if bundle::is_bundle(data) {
        // HIP, too, ignores whatever follows the bundle that it is given.
        return Ok(bundle::read_all(data, 0)?.0);
    }
    if !data.starts_with(&ELFMAG) {
        return Err(Error::UnknownFormat);
    }
    let header = Header::parse(data).reading("ELF header", 0)?;
    if header.e_machine(LE) != EM_AMDGPU {
        return embedded_images(header, data);
    }
    Ok(vec![Image {
        target_id: processor_of(header).to_string(),
        offset: 0,
        stored: Stored::Plain(data),
    }])
}

fn embedded_images<'data>(header: &Header, data: &'data [u8]) -> Result<Vec<Image<'data>>, Error> {
    const WHAT: &str = ".hip_fatbin section";
    let sections = header.sections(LE, data);
    let sections = sections.reading("section table", header.e_shoff(LE))?;
    let (_, section) = sections
        .section_by_name(LE, b".hip_fatbin")
        .ok_or(Error::NoDeviceCode)?;
    let offset = section.sh_offset(LE);
    match bundle::read_all(section.data(LE, data).reading(WHAT, offset)?, offset)? {
        (_, Some(stray)) => Err(Error::malformed(
            WHAT,
            stray,
            "no offload bundle starts here",
        )),
        (images, None) if images.is_empty() => Err(Error::NoDeviceCode),
        (images, None) => Ok(images),
    }
}
