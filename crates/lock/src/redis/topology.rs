//! What one Sentinel, or one node of a Cluster, says about who is master of what.

use std::collections::HashMap;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value, from_redis_value};

use super::address::Server;
use super::keys::SLOTS;
use super::replication::Replicas;

pub(super) struct View {
    /// Rises at each failover.
    pub epoch: u64,
    pub shards: Vec<Shard>,
    /// The id of the server that was asked, if it has a vote in failovers.
    pub voter: Option<String>,
    pub voter_count: usize,
    /// Where the voters are.
    pub voters: Vec<Server>,
}

#[derive(Clone)]
pub(super) struct Shard {
    pub last_slot: usize,
    pub master: Server,
    /// The same in all views that agree on the master.
    pub master_id: String,
    /// A Cluster replaces a master that it has marked as failed.
    pub has_failed: bool,
    pub replicas: Replicas,
}

impl Shard {
    pub fn of_all_slots(master: Server, master_id: String, replicas: Replicas) -> Self {
        Self {
            last_slot: SLOTS - 1,
            master,
            master_id,
            has_failed: false,
            replicas,
        }
    }
}

type Fields = HashMap<String, String>;

fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).map_or("", String::as_str)
}

/// Uses only commands that Redis's manual allows to a Sentinel's restricted user.
pub(super) async fn ask_sentinel(
    socket: &mut MultiplexedConnection,
    asked: &Server,
    name: &str,
    login: &Server,
) -> RedisResult<Option<View>> {
    let mut questions = redis::pipe();
    // In this order, a failover between two answers cannot pair a new epoch with an old address.
    for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS"] {
        questions.cmd("SENTINEL").arg(question).arg(name);
    }
    questions.cmd("SENTINEL").arg("MYID");
    type Answers = (
        Fields,
        Option<(String, u16)>,
        Vec<Fields>,
        Vec<Fields>,
        String,
    );
    let (master, place, replicas, sentinels, id): Answers = questions.query_async(socket).await?;
    let Some((host, port)) = place else {
        return Ok(None);
    };
    let is_down = |replica: &Fields| {
        // During a failover the new master is still on the list, where it stands for the old one.
        let promoted = field(replica, "ip") == host && field(replica, "port") == port.to_string();
        let flags = field(replica, "flags");
        promoted || flags.contains("s_down") || flags.contains("disconnected")
    };
    let working = replicas.iter().filter(|replica| !is_down(replica)).count();
    // The list leaves out replicas that have `replica-announced no`.
    let all = replicas
        .len()
        .max(field(&master, "num-slaves").parse().unwrap_or(0));
    let replicas = Replicas {
        all,
        working: working + all - replicas.len(),
        deposed: 0,
    };
    let epoch = field(&master, "config-epoch").parse().unwrap_or(0);
    let master_id = format!("{host}:{port} in epoch {epoch}");
    let address = |sentinel: &Fields| {
        Some(asked.sibling(
            field(sentinel, "ip").into(),
            field(sentinel, "port").parse().ok()?,
        ))
    };
    let mut voters: Vec<_> = sentinels
        .iter()
        .filter_map(address)
        .chain([asked.clone()])
        .collect();
    voters.sort_by_key(Server::address);
    Ok(Some(View {
        epoch,
        shards: vec![Shard::of_all_slots(
            login.sibling(host, port),
            master_id,
            replicas,
        )],
        voter: Some(id),
        voter_count: sentinels.len() + 1,
        voters,
    }))
}

/// A line of `CLUSTER NODES`.
struct Member<'a> {
    id: &'a str,
    flags: &'a str,
    master_id: &'a str,
    epoch: u64,
    has_slots: bool,
}

impl<'a> Member<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').take(9).collect();
        let [id, _, flags, master_id, _, _, epoch, _, ref slots @ ..] = words[..] else {
            return None;
        };
        Some(Self {
            id,
            flags,
            master_id,
            epoch: epoch.parse().ok()?,
            has_slots: !slots.is_empty(),
        })
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.split(',').any(|own| own == flag)
    }
}

pub(super) async fn ask_cluster(
    socket: &mut MultiplexedConnection,
    asked: &Server,
) -> RedisResult<Option<View>> {
    // SLOTS gives the address that clients should use, but omits replicas that have had no write.
    let mut questions = redis::pipe();
    questions
        .cmd("CLUSTER")
        .arg("NODES")
        .cmd("CLUSTER")
        .arg("SLOTS");
    let (members, ranges): (String, Vec<Vec<Value>>) = questions.query_async(socket).await?;
    let members: Vec<_> = members.lines().filter_map(Member::parse).collect();
    let mut shards = Vec::new();
    let mut masters = HashMap::new();
    for range in ranges {
        let [_, Value::Int(last), Value::Array(master), ..] = &range[..] else {
            continue;
        };
        let (host, port, master_id): (Option<String>, u16, String) =
            from_redis_value(Value::Array(master.iter().take(3).cloned().collect()))?;
        // No host means the one that was asked.
        let host = host
            .filter(|host| !host.is_empty())
            .unwrap_or_else(|| asked.host.clone());
        let master = asked.sibling(host, port);
        let replicas = || {
            members
                .iter()
                .filter(|member| member.master_id == master_id)
        };
        masters.insert(master_id.clone(), master.clone());
        shards.push(Shard {
            last_slot: *last as usize,
            master,
            has_failed: members
                .iter()
                .any(|member| member.id == master_id && member.is("fail")),
            replicas: Replicas {
                all: replicas().count(),
                working: replicas().filter(|replica| !replica.is("fail")).count(),
                deposed: members
                    .iter()
                    .filter(|it| it.is("master") && !it.has_slots)
                    .count(),
            },
            master_id,
        });
    }
    let myself = members.iter().find(|member| member.is("myself"));
    let mut voters: Vec<_> = masters.values().cloned().collect();
    voters.sort_by_key(Server::address);
    Ok((!shards.is_empty()).then(|| View {
        epoch: members.iter().map(|member| member.epoch).max().unwrap_or(0),
        shards,
        voter: myself
            .filter(|it| masters.contains_key(it.id))
            .map(|it| it.id.to_owned()),
        voter_count: voters.len(),
        voters,
    }))
}
