//! Handing values from one job to another. A receiver that falls behind skips to the latest.

use tokio::sync::watch;

pub(crate) struct Latest<T>(watch::Receiver<Option<T>>);

pub(crate) struct Publisher<T>(watch::Sender<Option<T>>);

/// There is one receiver, because tokio wakes several in a random order, and the simulator needs the
/// same order every time.
pub(crate) fn channel<T>() -> (Publisher<T>, Latest<T>) {
    let (sender, receiver) = watch::channel(None);
    (Publisher(sender), Latest(receiver))
}

impl<T> Publisher<T> {
    pub fn publish(&self, value: T) {
        self.0.send_replace(Some(value));
    }
}

impl<T: Copy> Latest<T> {
    pub async fn next(&mut self) -> T {
        if self.0.changed().await.is_err() {
            // The node is stopping.
            return std::future::pending().await;
        }
        self.0.borrow_and_update().expect("only values are sent")
    }
}
