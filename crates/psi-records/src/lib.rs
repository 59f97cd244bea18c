//! Users' files to records and back; item kinds and their canonical forms.
