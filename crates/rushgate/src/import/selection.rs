//! `--route` and `--train`: the trains that an import is about.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::likeness::Comparison;
use super::plan::Planned;
use super::source::RouteNames;

pub struct Selection<'a> {
    comparison: &'a Comparison<'a>,
    routes: &'a [String],
    names: &'a [String],
    /// The feed's routes that `routes` name.
    feed_routes: Vec<&'a RouteNames>,
    /// The places that those routes serve, and the places that others do.
    served: [HashSet<Option<u32>>; 2],
}

impl<'a> Selection<'a> {
    pub fn new(comparison: &'a Comparison<'a>, routes: &'a [String], names: &'a [String]) -> Self {
        let is_chosen = |route: &RouteNames| routes.iter().any(|name| route.includes(name));
        let mut served = [HashSet::new(), HashSet::new()];
        for pattern in comparison.patterns.iter().filter(|_| !routes.is_empty()) {
            let route = &comparison.feed.routes[pattern.trips[0].route].names;
            let places = pattern
                .calls
                .iter()
                .map(|it| Some(comparison.places.of_feed(it)));
            served[usize::from(!is_chosen(route))].extend(places);
        }
        let feed_routes = comparison.feed.routes.iter().map(|route| &route.names);
        Self {
            comparison,
            routes,
            names,
            feed_routes: feed_routes.filter(|route| is_chosen(route)).collect(),
            served,
        }
    }

    /// Fails on a name that is most likely a slip.
    pub fn check_names(&self, trains: &[Planned]) -> Result<()> {
        let stored = || trains.iter().filter_map(|train| train.stored);
        for name in self.routes {
            let stored_routes = stored().flat_map(|it| &self.comparison.source(it).routes);
            let mut routes = self.feed_routes.iter().copied().chain(stored_routes);
            ensure!(
                routes.any(|route| route.includes(name)),
                "--route {name}: the feed has no such route"
            );
        }
        for name in self.names {
            let is_known = trains.iter().any(|train| self.is_named(train, name))
                || stored().any(|it| self.comparison.source(it).has_number(name))
                || self
                    .comparison
                    .feed
                    .trips
                    .iter()
                    .any(|it| it.number == *name || it.id == *name);
            ensure!(is_known, "--train {name}: the feed has no such train");
        }
        Ok(())
    }

    /// A train counts as what the feed has it now. If it loses runs, it also counts as what it was.
    pub fn includes(&self, train: &Planned) -> bool {
        let former = train
            .stored
            .filter(|_| train.loses_runs || train.pieces.is_empty());
        let had_name =
            |name: &str| former.is_some_and(|it| self.comparison.source(it).has_number(name));
        let has_route = self.routes.is_empty()
            || self.is_on_route(train)
            || former.is_some_and(|it| self.was_on_route(it));
        let has_name = self.names.is_empty()
            || self
                .names
                .iter()
                .any(|name| self.is_named(train, name) || had_name(name));
        has_route && has_name
    }

    fn is_named(&self, train: &Planned, name: &str) -> bool {
        train.code == name || train.patterns(self.comparison).any(|it| it.is_named(name))
    }

    fn is_on_route(&self, train: &Planned) -> bool {
        let mut trips = train.patterns(self.comparison).flat_map(|it| &it.trips);
        trips.any(|trip| {
            self.feed_routes
                .contains(&&self.comparison.feed.routes[trip.route].names)
        })
    }

    fn was_on_route(&self, train: usize) -> bool {
        let Comparison { stored, places, .. } = self.comparison;
        let routes = &self.comparison.source(train).routes;
        if routes.is_empty() {
            // Release 0.1.0 recorded no route, so only the stations can tell.
            let [by_chosen, by_others] = self.served.each_ref().map(|served| {
                stored
                    .calls_of(&stored.trains[train])
                    .all(|call| served.contains(&places.of_stored(call)))
            });
            return by_chosen && !by_others;
        }
        routes.iter().any(|route| {
            self.routes.iter().any(|name| route.includes(name))
                || self.feed_routes.iter().any(|it| it.is_same_route(route))
        })
    }
}
