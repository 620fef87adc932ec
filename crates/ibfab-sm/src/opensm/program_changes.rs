//! Keeps, across a reload, the changes that a program has made to the settings that the files gave
//! it.

use super::Settings;
use crate::setting::StatedBy;

/// Takes each field from the running settings, unless the files have changed it.
macro_rules! keep {
    ($new:ident, $old:ident, $running:ident: $($($field:ident).+),+ $(,)?) => {$(
        if $new.$($field).+ == $old.$($field).+ {
            $new.$($field).+.clone_from(&$running.$($field).+);
        }
    )+};
}

impl Settings {
    /// Notes that these are just what the files say, and takes over the program's changes to the
    /// `running` ones.
    pub(super) fn keep_program_changes(&mut self, running: Option<&Self>) {
        self.as_read = Some(Box::new(self.clone()));
        let Some((running, old)) = running.and_then(|it| Some((it, it.as_read.as_deref()?))) else {
            return;
        };
        if !self.routes_differently_from(old) {
            self.config.routing.router = running.config.routing.router.clone();
        }
        keep!(self, old, running:
            guid, detaches, dump_folder, dumps_tables, control_socket, metrics_address,
            history_max_bytes,
            log.file, log.max_bytes, log.erases, log.level, log.format, log.prefix,
            log.has_port_errors, log.has_congestion,
        );
        let (new, old, running) = (&mut self.config, &old.config, &running.config);
        keep!(new, old, running:
            election.priority, election.sm_key, election.starts_inactive, election.poll_interval,
            election.dead_after, election.others_dead_after, election.stalled_after,
            election.expendable,
            sweeps.interval, sweeps.is_always_heavy, sweeps.acts_on_traps, sweeps.audit_period,
            limits, node_names,
            addressing.prefix, addressing.lmc, addressing.reassigns_lids, addressing.sm_sl,
            addressing.honors_saved_lids, addressing.subnet_timeout, addressing.reregisters_clients,
            links.packet_life, links.to_switch, links.to_host, links.max_vls, links.widths,
            links.physical_error_threshold, links.overrun_threshold, links.speeds,
            links.extended_speeds, links.fdr10, links.sets_multicast_top,
            protection.m_key, protection.level, protection.lease,
            routing.adopts_tables,
            damping.flaps, damping.first_hold, damping.longest_hold, damping.memory,
            health.mode, health.interval, health.requests_per_second, health.in_flight,
            health.reads_hosts, health.follows_redirects, health.asks_capabilities,
            health.bit_error_limit, health.wait_ticks, health.first_hold, health.trials,
            administration.sa_key, administration.partitions, administration.enforcement,
            administration.keeps_p_key_indexes, administration.qos, administration.prefix_routes,
            administration.multicast, administration.max_rate, administration.alias_guid_byte,
            administration.quotas,
        );
        let added = running.drains.iter().filter(|drain| !old.drains.contains(drain));
        new.drains.extend(added.cloned());
        let asked =
            running.stated_by.iter().filter(|(_, how_stated)| **how_stated == StatedBy::Program);
        new.stated_by.extend(asked.filter(|(setting, it)| old.stated_by.get(setting) != Some(it)));
    }
}
