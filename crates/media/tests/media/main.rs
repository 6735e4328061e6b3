//! Every input is made here, and every preview is read back with a decoder other than the one that wrote it.

mod colour;
mod damage;
mod documents;
mod fixtures;
mod movies;
mod photo_facts;
mod pictures;
mod sniffing;
mod songs;
mod support;
