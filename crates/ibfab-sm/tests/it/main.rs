//! The subnet manager on the built-in simulator.

mod bad_day;
mod bring_up;
mod client;
mod election;
mod faults;
mod health;
mod hosts;
mod hung_switches;
mod in_force;
mod keys;
mod lab;
mod linux;
mod multicast;
mod options;
mod other_masters;
mod policy;
mod quirks;
mod repair;
mod runner;
mod seeds;
mod stored;
mod tenants;
mod trouble;
mod vls;
