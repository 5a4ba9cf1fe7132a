//! Calls that load code and name its variables.

use super::{Handled, Record};
use crate::code::Source;
use crate::knowledge::Cause;
use crate::session::{LoadedModule, Session};

/// Nothing is read until a launch needs it: old recordings hold garbage for some modules.
pub(super) fn load(session: &mut Session<'_, '_>, record: &Record<'_>) -> Handled {
    let Some(code) = record.event.hash("co_hash") else {
        return Ok(());
    };
    let module = LoadedModule {
        code,
        device: session.thread(record.call).device,
    };
    let handle = record.get("module")?;
    session.modules.shift_remove(&handle);
    if session.modules.values().any(|other| *other == module) {
        session
            .machine
            .confuse_variables(Source::CodeObject(code), module.device, record.call);
    }
    session.modules.insert(handle, module);
    Ok(())
}

pub(super) fn unload(session: &mut Session<'_, '_>, record: &Record<'_>) -> Handled {
    if let Some(module) = session.modules.shift_remove(&record.get("module")?)
        && session.modules.values().all(|other| *other != module)
    {
        session.drain(Some(module.device));
        session.machine.unload(
            Some(Source::CodeObject(module.code)),
            module.device,
            record.call,
        );
    }
    Ok(())
}

pub(super) fn register_variable(session: &mut Session<'_, '_>, record: &Record<'_>) -> Handled {
    if let Some(name) = record.event.pointee("deviceVar") {
        let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
        let name = String::from_utf8_lossy(name).into_owned();
        session
            .machine
            .register_variable(record.get("var")?, name, record.get("dev_addr")?);
    }
    Ok(())
}

pub(super) fn locate_symbol(session: &mut Session<'_, '_>, record: &Record<'_>) -> Handled {
    let (symbol, address) = (record.get("symbol")?, record.get("devPtr")?);
    let device = session.thread(record.call).device;
    if session
        .machine
        .variable_address(symbol, device, Some(address), record.call)
        != Some(address)
    {
        return locate_unnamed(session, record);
    }
    Ok(())
}

/// The program now has a variable's address, and the recording lacks that or the name.
pub(super) fn locate_unnamed(session: &mut Session<'_, '_>, record: &Record<'_>) -> Handled {
    session
        .machine
        .hide_memory(Cause::UnnamedVariable.at(record.call));
    Ok(())
}
