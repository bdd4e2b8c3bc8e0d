//! `--route` and `--train`: the trains that an import is about.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::likeness::Comparison;
use super::matching::Piece;
use super::patterns::Pattern;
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
            let places = pattern.calls.iter().map(|it| Some(it.station));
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

    pub fn is_everything(&self) -> bool {
        self.routes.is_empty() && self.names.is_empty()
    }

    /// Whether the filter names a route or number that a stored train has, and the feed does not.
    pub fn names_dropped(&self, train: usize) -> bool {
        let source = self.comparison.source(train);
        let code = &self.comparison.stored.trains[train].code;
        let is_dropped_route = |name: &String| {
            source.routes.iter().any(|route| route.includes(name))
                && !self.feed_routes.iter().any(|route| route.includes(name))
        };
        let is_dropped_train = |name: &String| {
            (source.has_number(name) || **code == **name)
                && !self.comparison.patterns.iter().any(|it| it.is_named(name))
        };
        self.routes.iter().any(is_dropped_route) || self.names.iter().any(is_dropped_train)
    }

    /// Whether `--route` lets a pattern be imported.
    pub fn allows(&self, pattern: &Pattern<'_>) -> bool {
        self.routes.is_empty() || self.routes_of(pattern).any(|it| self.is_chosen(it))
    }

    /// Whether `--route` lets a stored train with these pieces get further dates.
    pub fn may_extend(&self, train: usize, pieces: &[Piece]) -> bool {
        let is_allowed = |it: &Piece| self.allows(&self.comparison.patterns[it.pattern]);
        self.routes.is_empty()
            || pieces.iter().any(is_allowed)
            || pieces.is_empty() && self.was_on_route(train)
    }

    /// A train is stored as a whole, so this fails if it also has runs on a route that was not chosen.
    pub fn check_whole(&self, train: &Planned) -> Result<()> {
        let now = train
            .patterns(self.comparison)
            .flat_map(|it| self.routes_of(it));
        let former = train.stored.filter(|_| !train.lost.is_empty());
        let former = former.map_or(&[][..], |it| &self.comparison.source(it).routes);
        // A lone former route may merely have another id now.
        let former = former.iter().filter(|_| former.len() > 1);
        match now.chain(former).find(|route| !self.is_chosen(route)) {
            Some(route) if !self.routes.is_empty() => bail!(
                "train {} also has runs on route {1}, which the filter leaves out; give --route '{1}' too",
                train.code,
                route.id()
            ),
            _ => Ok(()),
        }
    }

    fn routes_of<'b>(&'b self, pattern: &'b Pattern<'_>) -> impl Iterator<Item = &'b RouteNames> {
        let routes = &self.comparison.feed.routes;
        pattern.trips.iter().map(|trip| &routes[trip.route].names)
    }

    fn is_chosen(&self, route: &RouteNames) -> bool {
        self.routes.iter().any(|name| route.includes(name))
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
            ensure!(
                is_known,
                "--train {name}: the feed has no such train; one that it dropped goes by its number or code"
            );
        }
        Ok(())
    }

    /// A train counts as what the feed has it now. If it loses runs, it also counts as what it was.
    pub fn includes(&self, train: &Planned) -> bool {
        let former = train
            .stored
            .filter(|_| !train.lost.is_empty() || train.pieces.is_empty());
        let had_name =
            |name: &str| former.is_some_and(|it| self.comparison.source(it).has_number(name));
        let has_route = self.routes.is_empty()
            || train.patterns(self.comparison).any(|it| self.allows(it))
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
            self.is_chosen(route) || self.feed_routes.iter().any(|it| it.is_same_route(route))
        })
    }
}
