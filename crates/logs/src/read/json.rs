//! Lines that are JSON: records of Docker, journald, Ray and other collectors, and the lines of a
//! saved notebook.

use serde_json::{Map, Value};

use super::Line;

const MESSAGE_KEYS: [&str; 17] = [
    "log",
    "MESSAGE",
    "message",
    "msg",
    "data",
    "text",
    "textPayload",
    "line",
    "output",
    "body",
    "error",
    "exception",
    "exc_info",
    "exc_text",
    "stack_trace",
    "evalue",
    "traceback",
];
const TIME_KEYS: [&str; 6] = [
    "time",
    "timestamp",
    "@timestamp",
    "ts",
    "asctime",
    "__REALTIME_TIMESTAMP",
];
const HOST_KEYS: [&str; 3] = ["_HOSTNAME", "hostname", "host"];
const PID_KEYS: [&str; 3] = ["_PID", "pid", "process"];
const RANK_KEYS: [&str; 2] = ["rank", "global_rank"];
/// Docker starts a new record after this many bytes of a line.
const DOCKER_PART_SIZE: usize = 16 << 10;

/// Whether this is a Docker record whose line goes on in the next one.
pub fn is_partial(record: &[u8]) -> bool {
    record.len() > DOCKER_PART_SIZE
        && record.starts_with(b"{\"log\":\"")
        && memchr::memmem::rfind(record, b"\\n\",\"stream\"").is_none()
}

/// The text that `json` wraps, if it is JSON and wraps any. Its other fields go to `stream`.
pub fn unwrap(json: &[u8], stream: &mut Line) -> Option<String> {
    let json = json.trim_ascii();
    let json = json.strip_suffix(b",").unwrap_or(json);
    match json {
        [b'{', ..] => unwrap_records(&String::from_utf8_lossy(json), stream),
        // A notebook holds one string a line. Quotes alone do not make a line JSON.
        [b'"', .., b'\\', b'n', b'"'] => serde_json::from_slice(json).ok(),
        [b'"', .., b'"'] => {
            unwrap_records(&format!("{{{}}}", String::from_utf8_lossy(json)), stream)
        }
        _ => None,
    }
}

/// There are several records where [`is_partial`] had them joined.
fn unwrap_records(json: &str, stream: &mut Line) -> Option<String> {
    let parse = |json: &str| -> Option<Vec<Map<String, Value>>> {
        let records = serde_json::Deserializer::from_str(json).into_iter();
        records.collect::<Result<_, _>>().ok()
    };
    // A record that was cut off inside its message only lacks its end.
    let records = parse(json).or_else(|| parse(&format!("{}\"}}", json.trim_end_matches('\\'))))?;
    let mut text = String::new();
    for record in &records {
        let mut messages = Vec::new();
        collect_fields(record, &mut messages);
        text += &messages.join("\n");
    }
    if text.is_empty() {
        return None;
    }
    let field = |keys: &[&str]| {
        keys.iter().find_map(|&key| match records[0].get(key)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        })
    };
    let number = |keys| field(keys)?.parse().ok();
    stream.rank = number(&RANK_KEYS).or(stream.rank);
    stream.pid = number(&PID_KEYS).or(stream.pid);
    stream.host = stream.host.take().or_else(|| field(&HOST_KEYS));
    stream.time = stream.time.take().or_else(|| field(&TIME_KEYS));
    Some(text)
}

fn collect_fields(record: &Map<String, Value>, messages: &mut Vec<String>) {
    for (key, value) in record {
        collect(value, MESSAGE_KEYS.contains(&key.as_str()), messages);
    }
}

fn collect(value: &Value, is_message: bool, messages: &mut Vec<String>) {
    match value {
        Value::String(text) if is_message => messages.push(text.clone()),
        Value::Object(record) => collect_fields(record, messages),
        // journald writes a message that holds control characters as its bytes.
        Value::Array(items) if is_message && items.first().is_some_and(Value::is_u64) => {
            let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
            let mut bytes: Vec<_> = items.iter().filter_map(byte).collect();
            let length = super::controls::remove(&mut bytes);
            messages.push(String::from_utf8_lossy(&bytes[..length]).into());
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect(item, is_message, messages)),
        _ => {}
    }
}
