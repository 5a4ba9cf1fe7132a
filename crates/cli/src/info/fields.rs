//! An event's payload as named values, for both forms of `--events`.

use serde_json::{Map, Value, json};
use wavetrap_hrr::{
    Argument, ArgumentKind, Event, Field, FieldKind, Hash, Kernel, Malformed, Snapshot,
};

/// The fields of `event`. One that cannot be decoded in full also has `payload`, its raw bytes.
pub fn of(event: &Event) -> Map<String, Value> {
    let fields = event.layout().into_iter().flat_map(|layout| &layout.fields);
    let mut values: Map<_, _> = fields.filter_map(|field| fixed(event, field)).collect();
    let has_whole_tail = add_tail(event, &mut values).is_ok();
    if !has_whole_tail || event.layout().is_none() || event.is_short() {
        values.insert("payload".into(), hex::encode(event.payload).into());
    }
    values
}

/// The two halves of a hash make one value, which is the file's name.
fn fixed(event: &Event, field: &Field) -> Option<(String, Value)> {
    let bytes = field.bytes(event.payload)?;
    if field.name.ends_with("hash_hi") {
        return None;
    }
    if let Some(stem) = field.name.strip_suffix("_lo") {
        return Some((stem.into(), file_name(event.hash(stem))));
    }
    let value = match (field.kind, field.number(event.payload)) {
        (FieldKind::Unsigned, Some(number)) => number.into(),
        (FieldKind::Signed, Some(number)) => (number as i64).into(),
        (FieldKind::Float, Some(bits)) => f32::from_bits(bits as u32).into(),
        _ => hex::encode(bytes).into(),
    };
    Some((field.name.into(), value))
}

fn add_tail(event: &Event, values: &mut Map<String, Value>) -> Result<(), Malformed> {
    let mut add = |name: &str, value: Value| values.insert(name.into(), value);
    let mut snapshots = event.graph_snapshots()?;
    let mut kernel = event.kernel_node().transpose()?;
    if let Some(launch) = event.launch().transpose()? {
        add("stream", launch.stream.into());
        add("grid", launch.grid.into());
        add("block", launch.block.into());
        add("shared_bytes", launch.shared_bytes.into());
        if !launch.attributes.is_empty() {
            add(
                "attributes",
                launch.attributes.iter().map(hex::encode).collect(),
            );
        }
        (kernel, snapshots) = (Some(launch.kernel), launch.snapshots);
    }
    if let Some(Kernel {
        name,
        code_object,
        arguments,
    }) = kernel
    {
        add("kernel_name", name.into());
        add("co_hash", file_name(code_object));
        add("arguments", arguments.iter().map(argument).collect());
    }
    if !snapshots.is_empty() {
        add("snapshots", snapshots.iter().map(snapshot).collect());
    }
    Ok(())
}

fn argument(argument: &Argument) -> Value {
    let bytes = hex::encode(&argument.bytes);
    match (&argument.kind, argument.address()) {
        (_, Some(address)) => json!({ "pointer": address }),
        (ArgumentKind::Hidden, _) => json!({ "hidden": bytes }),
        (ArgumentKind::Struct(offsets), _) => json!({ "bytes": bytes, "pointer_offsets": offsets }),
        _ => json!({ "bytes": bytes }),
    }
}

fn snapshot(snapshot: &Snapshot) -> Value {
    json!({
        "base": snapshot.base,
        "offset": snapshot.offset,
        "length": snapshot.length,
        "blob_hash": file_name(snapshot.blob),
        "direction": snapshot.direction,
    })
}

fn file_name(hash: Option<Hash>) -> Value {
    hash.map(|hash| hash.to_string()).into()
}
