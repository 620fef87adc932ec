//! A handle's requests to nodes: to the SMA, the PMA and other agents.

use std::convert::identity;
use std::sync::PoisonError;

use bytes::Bytes;
use ibfab_mad::{Address, Decoder, Destination, PortStatus, Request, RequestError, TransportError};
use ibfab_scan::counters::{Access, Reader, Sample};
use ibfab_scan::{Keyring, Scanner, Subnet};
use ibfab_topo::Fabric;
use ibfab_wire::mad::ClassAttribute;

use super::{Command, Handle};

impl Handle {
    /// Reads an attribute. The `modifier` picks a port or a block: see the attribute's `modifier`.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the port fails.
    pub async fn get<A: ClassAttribute>(
        &self,
        to: impl Into<Destination>,
        modifier: u32,
    ) -> Result<A, RequestError> {
        self.send(Request::get(to, modifier)).await
    }

    /// Writes an attribute, and returns it as the node now has it.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the port fails.
    pub async fn set<A: ClassAttribute>(
        &self,
        to: impl Into<Destination>,
        modifier: u32,
        attribute: &A,
    ) -> Result<A, RequestError> {
        self.send(Request::set(to, modifier, attribute)).await
    }

    /// Sends any typed request, such as one for [any counters](Request::counters) of a port.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the port fails.
    pub async fn send<A>(&self, request: Request<A>) -> Result<A, RequestError> {
        let request = request.sent_from(|| self.local());
        let (to, mad) = request.encode(self.0.options.m_key)?;
        request.decoder().decode(&self.request(to, &mad).await?)
    }

    /// Sends many requests, as many at once as the limits allow, and returns the outcome of each in
    /// the order given. They may reach their nodes in another order.
    ///
    /// # Errors
    /// If the port fails.
    pub fn batch<A: Send, R: IntoIterator<Item = Request<A>>>(
        &self,
        requests: R,
    ) -> impl Future<Output = Result<Vec<Result<A, RequestError>>, TransportError>> + Send + use<'_, A, R>
    {
        // The requests are taken now, so that the future is `Send` whatever made them.
        let mut mads = Vec::new();
        let encode = |request: Request<A>| {
            let request = request.sent_from(|| self.local());
            let (to, mad) = request.encode(self.0.options.m_key)?;
            mads.push((to, mad.to_vec()));
            Ok(request.decoder())
        };
        let decoders: Vec<Result<_, RequestError>> = requests.into_iter().map(encode).collect();
        async move {
            let command = |waiter, (to, mad)| Command::AskNode(waiter, to, mad);
            let answers = self.exchange_all(&self.0.node_queue, mads, command, identity).await?;
            let mut answers = answers.into_iter();
            let decode = |decoder: Result<Decoder<A>, _>| {
                decoder?.decode(&answers.next().expect("each that was sent has an outcome")?)
            };
            Ok(decoders.into_iter().map(decode).collect())
        }
    }

    /// The port as it was last seen, for the index of the default P_Key in its table.
    fn local(&self) -> Option<PortStatus> {
        *self.0.shared.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a MAD of any class, and returns the bytes of its answer, whatever their status.
    ///
    /// # Errors
    /// If `mad` lacks a header, nothing answers, or the port fails.
    pub async fn request(&self, to: Address, mad: &[u8]) -> Result<Bytes, RequestError> {
        let command = |waiter| Command::AskNode(waiter, to, mad.to_vec());
        self.exchange(&self.0.node_queue, command).await?
    }

    /// Reads the error and traffic counters of every port of `fabric` from the PMAs, as a
    /// [`Reader`] does.
    ///
    /// # Errors
    /// If the port fails. A silent node is no error: see [`Sample::outcome`].
    #[doc(alias("PMA", "perfquery"))]
    pub async fn counters(&self, fabric: &Fabric) -> Result<Sample, TransportError> {
        let mut kept = self.0.reader.lock().await;
        let limits = self.0.options.limits.unwrap_or_default();
        let mut reader = kept.take().unwrap_or_else(|| Reader::new(limits));
        reader.set_access(Access::from_port(self.local()));
        reader.read(fabric, |_| true);
        Ok(kept.insert(self.run(reader, |reader| reader.is_idle()).await?).take_sample())
    }

    /// Reads every node, port and cable by SMPs, as [`ibfab_scan::discover`] does. Unlike
    /// [`fabric`](Self::fabric), it needs no subnet manager.
    ///
    /// # Errors
    /// If the port fails, or does not answer itself.
    pub async fn discover(&self) -> Result<Subnet, TransportError> {
        let _guard = self.0.discovery_lock.lock().await;
        let mut scanner = Scanner::new(self.0.options.limits.unwrap_or_default());
        scanner.set_keyring(Keyring::new([self.0.options.m_key], []));
        scanner.discover();
        let subnet = self.run(scanner, |scanner| scanner.is_idle()).await?.into_subnet();
        subnet.ensure_answered()?;
        Ok(subnet)
    }
}
