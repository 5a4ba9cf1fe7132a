//! Findings and violations, and their text and JSON forms.
