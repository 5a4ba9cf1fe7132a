//! The building blocks of the page.

use maud::{Markup, html};

use crate::report::facts::{Facts, Value};
use crate::report::outline::Listing;
use crate::report::tables::Table;
use crate::report::{Span, legible, spans};

/// Nothing, if there is no body.
pub(super) fn section(id: &str, heading: &str, body: Option<Markup>) -> Markup {
    html! {
        @if let Some(body) = body { section id=(id) { h2 { (heading) } (body) } }
    }
}

pub(super) fn prose(text: &str) -> Markup {
    html! {
        @for span in spans(text) {
            @match span {
                Span::Words(words) => (words),
                Span::Code(code) => code { (code) },
            }
        }
    }
}

fn value(value: &Value) -> Markup {
    match value {
        Value::Literal(text) => html! { code { (legible(text)) } },
        Value::Prose(text) => prose(text),
    }
}

pub(super) fn bullets(id: &str, heading: &str, items: &[String]) -> Markup {
    let body = html! { ul { @for item in items { li { (prose(item)) } } } };
    section(id, heading, (!items.is_empty()).then_some(body))
}

pub(super) fn listings(id: &str, heading: &str, listings: &[Listing]) -> Markup {
    let body = html! {
        @for Listing { name, remark, rows } in listings {
            figure.listing {
                @if !name.is_empty() { figcaption { code { (legible(name)) } } }
                // It may scroll sideways, so the keyboard must reach it.
                @if !rows.is_empty() { div.lines tabindex="0" {
                    table { @for row in rows {
                        tr.marked[row.is_marked] {
                            th scope="row" { (row.label) }
                            td {
                                @if row.is_marked { mark { (legible(&row.text)) } }
                                @else { (legible(&row.text)) }
                            }
                        }
                    } }
                } }
                @if let Some(remark) = remark { p.remark { (prose(remark)) } }
            }
        }
    };
    section(id, heading, (!listings.is_empty()).then_some(body))
}

pub(super) fn table(table: &Table) -> Markup {
    let body = html! {
        div.grid tabindex="0" {
            table {
                thead { tr { @for column in table.columns { th scope="col" { (column) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (value(cell)) } } } } }
            }
        }
        @for remark in &table.remarks { p.remark { (prose(remark)) } }
    };
    let id = table.heading.to_lowercase().replace(' ', "-");
    section(&id, table.heading, Some(body))
}

pub(super) fn labelled(facts: &Facts) -> Markup {
    html! {
        div {
            h3 { (facts.heading) }
            dl { @for (label, fact) in &facts.rows { dt { (label) } dd { (value(fact)) } } }
        }
    }
}
