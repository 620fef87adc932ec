//! Answers the requests of the control socket, on the manager's thread.

use ibfab_mad::Transport;
use ibfab_sm::SubnetManager;
use ibfab_wire::Escaped;
use ibfab_wire::smp::SmState;
use tracing::info;

use super::Daemon;
use crate::control::{HealthReport, HeldCable, Refusal, Reply, Request, Response, Status};
use crate::log::Log;
use crate::reload::ReloadOrigin;

impl<T: Transport> Daemon<T> {
    /// `None` means that another thread has the `reply`, and answers when it is done.
    pub(super) fn answer(
        &mut self,
        request: Request,
        reply: &Reply,
    ) -> Result<Option<Response>, Refusal> {
        let (manager, now) = (self.runner.manager(), self.runner.transport().now());
        let begun = |what: &str| {
            info!(event = "control", "an operator asked for {what}");
            Response::Done(format!("began {what}"))
        };
        Ok(Some(match request {
            Request::Status => {
                self.counts.log_lines_lost = self.log.as_ref().map_or(0, Log::lines_lost);
                let status = Status::of(manager, now, &self.counts);
                Response::Status(Box::new(Status { history: self.sinks.summary(), ..status }))
            }
            Request::Reload => {
                return self.start_reload(ReloadOrigin::Reload(reply.clone())).map(|()| None);
            }
            _ if manager.state() != SmState::Master => {
                return Err(Refusal::failed(format!(
                    "this manager is {}; ask the master",
                    manager.state()
                )));
            }
            Request::Reset => {
                return self.start_reload(ReloadOrigin::Reset(reply.clone())).map(|()| None);
            }
            Request::Holds => {
                Response::Holds(manager.holds(now).iter().map(HeldCable::of).collect())
            }
            Request::Health { all } => {
                let off =
                    || Refusal::failed("health is off; set it to report or drain, and reload");
                Response::Health(HealthReport::of(manager, now, all).ok_or_else(off)?.into())
            }
            Request::Drain(drain) => {
                info!(event = "control", "an operator asked to drain {drain}");
                let held = self.runner.command(|it, now| it.drain(now, drain));
                let held = held.map_err(|error| match error.is_misnamed {
                    true => Refusal::bad_input(error.to_string()),
                    false => Refusal::failed(error.to_string()),
                })?;
                Response::Draining(held.iter().map(HeldCable::of).collect())
            }
            Request::IsDrained(drain) => Response::IsDrained(
                manager.is_drained(&drain).map_err(|error| Refusal::failed(error.to_string()))?,
            ),
            Request::Release { node, port } => {
                let drains = manager.policy().drains().len();
                let released =
                    self.runner.command(|it, now| it.release(now, node.as_deref(), port));
                // A drained switch that has left the subnet still has its drain, but no cables.
                if released.is_empty() && self.runner.manager().policy().drains().len() < drains {
                    return Ok(Some(Response::Done("ended a drain that held no cable".into())));
                }
                if let Some(node) = node.filter(|_| released.is_empty()) {
                    let port = port.map(|port| format!(" port {port}")).unwrap_or_default();
                    return Err(Refusal::bad_input(format!(
                        "no cable is held at \"{}\"{port}",
                        Escaped(&node)
                    )));
                }
                Response::Released(released.iter().map(HeldCable::of).collect())
            }
            Request::Sweep => {
                self.runner.command(SubnetManager::sweep);
                begun("a sweep")
            }
            Request::Reroute => {
                self.runner.command(SubnetManager::reroute);
                begun("a fresh routing")
            }
            Request::Dump => return self.dump(Some(reply.clone())).map(|()| None),
        }))
    }
}
