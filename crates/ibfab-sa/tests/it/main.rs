//! The SA, asked directly about a small simulated subnet.

mod groups;
mod load;
mod paths;
mod records;
mod registrations;
mod site;
