//! Boolean circuits and half-gates garbling.
