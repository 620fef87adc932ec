//! The task that owns the port. It moves commands in and outcomes out, and knows no protocol rule.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use ibfab_mad::{Address, Agent, AsyncTransport, Exchange, Instant, PortStatus, Protocol, Pump};
use ibfab_mad::{Received, RequestError, Transmit, TransportError};
use ibfab_wire::sa::SaMad;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{self, Sleep};

use super::events::Subscriber;
use super::job::Job;
use super::{Options, Shared, Waiter};
use crate::ClientError;
use crate::session::{Reports, Session, SubscriptionUpdate, selects_same_events};

/// The task lets others run once it has taken this many MADs in a row, or has emptied the port this
/// often without having to wait.
const MADS_PER_ROUND: usize = 128;
const ROUNDS_PER_TURN: usize = 4;

type Reply<T, E> = oneshot::Sender<Result<T, E>>;

pub(super) enum Command {
    AskNode(Waiter<Result<Bytes, RequestError>>, Address, Vec<u8>),
    AskSa(Waiter<Result<Bytes, ClientError>>, SaMad),
    ReadPort(Reply<PortStatus, ClientError>),
    Subscribe(Subscriber),
    /// Ends the subscriptions whose streams are gone.
    DropSubscribers,
    Run(Box<dyn Job>),
    Serve(Agent, Reply<(), TransportError>),
}

pub(super) struct Driver<T> {
    port: T,
    pump: Pump,
    /// Whether the port has had no MAD, and the timer has not ended, since both were last asked.
    is_drained: bool,
    protocols: Protocols,
    /// `None` once every handle has been dropped.
    commands: Option<mpsc::UnboundedReceiver<Command>>,
    port_readers: Vec<Reply<PortStatus, ClientError>>,
    subscribers: Vec<Subscriber>,
    is_listening: bool,
    status_read_at: Instant,
    shared: Arc<Shared>,
    timer: Pin<Box<Sleep>>,
    /// When the timer ends, on the port's clock.
    timer_due: Option<Instant>,
}

impl<T: AsyncTransport> Driver<T> {
    pub(super) fn new(
        port: T,
        options: Options,
        commands: mpsc::UnboundedReceiver<Command>,
        shared: Arc<Shared>,
    ) -> Self {
        let mut session = Session::new(options.limits, options.m_key);
        session.set_key(options.sa_key);
        options.sa_limits.into_iter().for_each(|limits| session.set_limits(limits));
        let nodes = Exchange::new(options.limits.unwrap_or_default(), 0);
        shared.note_status(port.status());
        Self {
            status_read_at: port.now(),
            port,
            pump: Pump::default(),
            is_drained: false,
            protocols: Protocols { nodes, session, agent: Agent::default(), jobs: Vec::new() },
            commands: Some(commands),
            port_readers: Vec::new(),
            subscribers: Vec::new(),
            is_listening: false,
            shared,
            timer: Box::pin(time::sleep(Duration::ZERO)),
            timer_due: None,
        }
    }

    /// Ending drops every waiter, which then finds the failure.
    pub(super) async fn run(mut self) {
        if let Err(failure) = poll_fn(|context| self.poll(context)).await {
            _ = self.shared.failure.set(failure);
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), TransportError>> {
        self.take_commands(context);
        for _ in 0..ROUNDS_PER_TURN {
            self.protocols.jobs.retain(|job| !job.is_cancelled());
            self.protocols.session.refresh(&self.port);
            self.move_mads()?;
            self.deliver();
            if self.commands.is_none() && self.protocols.session.subscriptions.is_idle() {
                return Poll::Ready(Ok(()));
            }
            if !self.is_drained {
                break;
            }
            if self.port.poll_readable(context)?.is_pending() {
                ready!(self.poll_timer(context));
            }
            self.is_drained = false;
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Each answer makes room for a request, which goes out at once.
    fn move_mads(&mut self) -> Result<(), TransportError> {
        self.flush();
        for _ in 0..MADS_PER_ROUND {
            if self.is_drained {
                break;
            }
            self.is_drained = !self.pump.try_receive(&mut self.port, &mut self.protocols)?;
            self.flush();
        }
        Ok(())
    }

    /// A MAD that the port refuses counts as lost, so that it fails no other task. If the port
    /// itself has failed, the next read says so.
    fn flush(&mut self) {
        while self.pump.flush(&mut self.port, &mut self.protocols).is_err() {
            self.is_drained = false;
        }
    }

    fn take_commands(&mut self, context: &mut Context<'_>) {
        while let Some(Poll::Ready(command)) =
            self.commands.as_mut().map(|it| it.poll_recv(context))
        {
            match command {
                Some(command) => self.handle_command(command),
                None => self.commands = None,
            }
        }
    }

    fn handle_command(&mut self, command: Command) {
        let Protocols { nodes, session, agent, jobs } = &mut self.protocols;
        match command {
            Command::AskNode(waiter, to, mad) => nodes.push(waiter, to, mad),
            Command::AskSa(waiter, request) => session.push(waiter, request),
            Command::ReadPort(reply) => {
                session.read_port();
                self.port_readers.push(reply);
            }
            Command::Subscribe(mut subscriber) => {
                if !self.is_listening
                    && let Err(error) = self.port.listen(Reports::listener())
                {
                    return subscriber.tell(&SubscriptionUpdate::Made(Err(error.into())));
                }
                self.is_listening = true;
                session.subscriptions.add(subscriber.info);
                self.subscribers.push(subscriber);
            }
            Command::DropSubscribers => {
                let gone: Vec<_> = self.subscribers.extract_if(.., |it| it.is_gone()).collect();
                for Subscriber { info, .. } in gone {
                    if !self.subscribers.iter().any(|other| selects_same_events(&other.info, &info))
                    {
                        session.subscriptions.end(&info);
                    }
                }
            }
            Command::Run(job) => jobs.push(job),
            Command::Serve(new, reply) => {
                let listening = new.listeners().iter().try_for_each(|&it| self.port.listen(it));
                if listening.is_ok() {
                    *agent = std::mem::take(agent).and(new);
                }
                _ = reply.send(listening);
            }
        }
    }

    /// Hands out what has ended.
    fn deliver(&mut self) {
        let Protocols { nodes, session, jobs, .. } = &mut self.protocols;
        jobs.extract_if(.., |job| job.is_done()).for_each(Job::finish);
        while let Some((waiter, outcome)) = nodes.poll_outcome() {
            waiter.tell(outcome);
        }
        while let Some((waiter, outcome)) = session.poll_outcome() {
            waiter.tell(outcome);
        }
        *self.shared.active_status() = session.active_status();
        if self.port.now() - self.status_read_at >= Duration::from_secs(1) {
            self.status_read_at = self.port.now();
            self.shared.note_status(self.port.status());
        }
        if !self.port_readers.is_empty()
            && let Some(reading) = session.reading()
        {
            self.port_readers.drain(..).for_each(|reply| _ = reply.send(reading.clone()));
        }
        while let Some((info, update)) = session.subscriptions.poll_update() {
            let concerned =
                self.subscribers.iter_mut().filter(|it| selects_same_events(&it.info, &info));
            concerned.for_each(|subscriber| subscriber.tell(&update));
        }
        while let Some(report) = session.poll_report() {
            self.subscribers.iter().for_each(|subscriber| subscriber.offer(report));
        }
    }

    /// The timer is moved only to make it earlier. One that ends too soon costs a single turn.
    fn poll_timer(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(due) = self.protocols.poll_timeout() else { return Poll::Pending };
        if self.timer_due.is_none_or(|set| due < set) {
            let wait = (due - self.port.now()).min(Duration::from_secs(3600));
            self.timer.as_mut().reset(time::Instant::now() + wait);
            self.timer_due = Some(due);
        }
        ready!(self.timer.as_mut().poll(context));
        self.timer_due = None;
        Poll::Ready(())
    }
}

/// Every state machine on the port, as one.
struct Protocols {
    nodes: Exchange<Waiter<Result<Bytes, RequestError>>>,
    session: Session<Waiter<Result<Bytes, ClientError>>>,
    agent: Agent,
    jobs: Vec<Box<dyn Job>>,
}

impl Protocols {
    /// `nodes` and `session` come last, since `handle_buffer` lets them take the buffer.
    fn each(&mut self) -> impl Iterator<Item = &mut dyn Protocol> {
        let own: [&mut dyn Protocol; 3] = [&mut self.agent, &mut self.nodes, &mut self.session];
        self.jobs.iter_mut().map(|job| job.protocol_mut()).chain(own)
    }
}

impl Protocol for Protocols {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        self.each().for_each(|protocol| protocol.handle_mad(now, received, mad));
    }

    fn handle_buffer(&mut self, now: Instant, received: Received, mad: &mut Vec<u8>) {
        self.each().for_each(|protocol| protocol.handle_buffer(now, received, mad));
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.each().for_each(|protocol| protocol.handle_timeout(now));
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        self.each().find_map(|protocol| protocol.poll_transmit(now, mad))
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let jobs = self.jobs.iter().map(|job| job.protocol().poll_timeout());
        jobs.chain([self.nodes.poll_timeout(), self.session.poll_timeout()]).flatten().min()
    }
}
