//! The `pane-control` capability: opening, restarting, closing and rearranging.
//!
//! Invariant: whatever is opened for a confined pane has exactly that pane's bounds, whoever else takes part.

use std::path::PathBuf;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Actor, Capability, Case, Decision, Kind, Permit, Person, Request, Subject};
use lockpane_session::confine::{Bounds, Confine};
use lockpane_session::{AimedChange, Change, Folder, Launch, Launcher, LayoutFile, Opener, Opening, PaneId, Placement};
use lockpane_session::{Restart, Target, ViewId};
use serde_json::{Value, json};

use super::search_path;
use crate::broker::{Broker, Job, Payload};
use crate::policy::check_folder;
use crate::policy::place::{Origin, command_case, is_vouched};
use crate::shared::SessionLock;
use crate::ticket::Reply;
use crate::{Receipt, Shared, Ticket};

pub struct Control<'a>(pub(crate) &'a mut Broker);

impl Control<'_> {
    pub fn change(&mut self, actor: &Actor, change: Change) -> Result<Ticket> {
        let ((action, resource), change) = (change.describe(), change.aimed_at(&self.0.session)?);
        // A plugin that acts for the pane must still have it in scope.
        let change = match asking_pane(actor).filter(|_| actor.for_caller.is_none()) {
            Some(pane) => change.asked_by(pane),
            None => change,
        };
        let request = Request::new(lane_of(actor), action, resource).on(change.panes.first().copied());
        // A change that waits for the person's yes counts as their own wish, so it may move the focus.
        let from = asking_pane(actor).filter(|_| !matches!(self.0.decide(actor, &change), Decision::Ask(_)));
        self.0.submit(actor, change, request, Payload::Nothing, |change| Job::Change(change, from))
    }

    pub(crate) fn carry_out_change(&mut self, permit: Permit<AimedChange>, from: Option<PaneId>) -> Result<()> {
        let session = &mut self.0.session;
        if let Some(from) =
            from.filter(|&from| permit.action().change.moves_focus(session) && !session.may_move_focus(from))
        {
            return Err(Error::denied(format!(
                "pane {from} does not have the focus, so it cannot move it; to call the person, use `lockpane notify`"
            )));
        }
        session.change(session.current_view(), permit)
    }

    pub fn restart(&mut self, actor: &Actor, id: PaneId) -> Result<Ticket> {
        let (session, resource) = (&self.0.session, format!("pane {id}"));
        let pane = session.pane(id)?;
        // The command may be one that runs what the confined pane has written.
        if self
            .0
            .bounds_of(actor)
            .is_some_and(|bounds| pane.bounds().map(Bounds::handed_down) != Some(bounds.handed_down()))
        {
            let why = format!("a confined pane cannot start pane {id} again, which is not confined as it is");
            return Err(self.0.refuse(actor, "respawn-pane", &resource, why));
        }
        let resumed = pane.held_resume().map(|(_, launch)| launch);
        let cases = [&pane.launch]
            .into_iter()
            .chain(&resumed)
            .filter_map(|launch| launch_case(session.launcher(), actor, launch, &[]));
        let payload = Payload::cases(session, Origin::of(session, actor, None), cases.collect());
        let request = Request::new(lane_of(actor), "respawn-pane", resource).on(Some(id));
        self.0.submit(actor, Restart::Command(id), request, payload, Job::Restart)
    }

    /// Puts each agent that has waited since a reboot to the policies, which start it if they allow it. Pass each
    /// failure to [`Self::leave_waiting`].
    pub fn resume_agents(&mut self) -> Vec<(PaneId, Result<Ticket>)> {
        let held: Vec<PaneId> =
            self.0.session.panes().filter(|pane| pane.held_resume().is_some()).map(|pane| pane.id).collect();
        held.into_iter().map(|pane| (pane, self.resume_agent(pane))).collect()
    }

    pub fn leave_waiting(&mut self, pane: PaneId, why: &str) {
        self.0.session.leave_waiting(pane, why);
    }

    fn resume_agent(&mut self, pane: PaneId) -> Result<Ticket> {
        let session = &self.0.session;
        let (resume, launch) =
            session.pane(pane)?.held_resume().ok_or_else(|| Error::not_found("it has been started already"))?;
        let name = &resume.plugin;
        let plugin = self
            .0
            .gate
            .rights
            .plugins()
            .get(name)
            .filter(|plugin| self.0.allows(&plugin.caller, &Restart::Agent(pane)));
        let actor = plugin.map(|plugin| Actor::from(&plugin.caller)).ok_or_else(|| {
            Error::denied(format!("{name}, which gave this command, is no longer enabled with the status grant"))
        })?;
        if !resume.is_plain {
            return Err(Error::denied(format!("{name} gave a command that differs from what was running")));
        }
        let cases = Vec::from_iter(launch_case(session.launcher(), &actor, &launch, &[]));
        let request = Request::new(Kind::Unattended, "resume-agent", lines_of(&cases)).on(Some(pane));
        let payload = Payload::cases(session, Origin::of(session, &actor, None), cases);
        self.0.submit(&actor, Restart::Agent(pane), request, payload, Job::Restart)
    }

    pub(crate) fn carry_out_opening(&mut self, permit: Permit<Opening>, reply: Reply) {
        let open = |shared: &Shared| lockpane_session::open(&SessionLock(shared), None, permit);
        self.0.start_programs(open, |opened| reply.send(opened.map(|pane| json!(pane))));
    }

    pub(crate) fn carry_out_restart(&mut self, permit: Permit<Restart>, reply: Reply) {
        let restart = |shared: &Shared| lockpane_session::restart(&SessionLock(shared), permit);
        self.0.start_programs(restart, |restarted| reply.send(restarted.map(Value::from)));
    }

    /// Opens a pane for the person at a client, and gives it their focus.
    pub fn open_in_view(&mut self, person: &Person, view: ViewId, placement: Placement, launch: Launch) -> Receipt {
        let permit =
            person.permit(Opening { target: Target::Pane(placement, launch.into()), from: None, takes_focus: true });
        self.start_for_client(move |shared| lockpane_session::open(&SessionLock(shared), Some(view), permit).map(drop))
    }

    /// Does the same for a layout file, whose name and folders are relative to the focused pane's folder.
    pub fn open_layout_in_view(&mut self, person: &Person, view: ViewId, name: String) -> Receipt {
        let folders = self.0.session.folders_for(view, &Placement::NewTab, &Launch::default());
        let (person, paths) = (person.clone(), self.0.session.paths().clone());
        self.start_for_client(move |shared| {
            let target = Target::Layout(LayoutFile::load(&name, &Folder::first_of(folders), &paths)?);
            let permit = person.permit(Opening { target, from: None, takes_focus: true });
            lockpane_session::open(&SessionLock(shared), Some(view), permit).map(drop)
        })
    }

    pub fn restart_for_client(&mut self, permit: Permit<Restart>) -> Receipt {
        self.start_for_client(|shared| lockpane_session::restart(&SessionLock(shared), permit))
    }

    fn start_for_client(&mut self, work: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Receipt {
        let receipt = Receipt::default();
        let settled = receipt.clone();
        self.0.start_programs(work, move |outcome| settled.settle(outcome));
        receipt
    }
}

/// These methods use the disk.
impl Shared {
    /// The outcome is the new pane's id.
    pub fn open(&self, actor: &Actor, placement: Placement, mut launch: Launch, takes_focus: bool) -> Result<Ticket> {
        (launch.panel, launch.may_hold_prompt) = (false, actor.plugin().is_some());
        if launch.cwd.is_none() {
            let folders =
                self.with(|core| core.session().folders_for(core.session().current_view(), &placement, &launch));
            launch.cwd = Some(Folder::first_of(folders));
        }
        let cases = self.complete_launches(actor, vec![&mut launch])?;
        let resource = if cases.is_empty() { "a shell".into() } else { lines_of(&cases) };
        let request = Request::new(Kind::Plain, "open-pane", resource);
        self.submit_opening(actor, Target::Pane(placement, launch.into()), takes_focus, request, cases)
    }

    /// The outcome is the id of the pane that the layout focuses.
    pub fn open_layout(&self, actor: &Actor, mut file: LayoutFile, takes_focus: bool) -> Result<Ticket> {
        let cases = self.complete_launches(actor, file.launches_mut().collect())?;
        let request = Request::new(Kind::Plain, "open-layout", lines_of(&cases));
        self.submit_opening(actor, Target::Layout(file), takes_focus, request, cases)
    }

    /// Fills in all that the policies are to judge, and returns what the launches would run.
    fn complete_launches(&self, actor: &Actor, mut launches: Vec<&mut Launch>) -> Result<Vec<(Case, PathBuf)>> {
        let opener = actor.principal().subject().as_opener();
        let (launcher, bounds, policy, origin, vouched) = self.with(|core| {
            let Broker { gate, session, .. } = &core.broker;
            let plugin = if let Opener::Plugin(name) = &opener { gate.rights.plugins().get(&**name) } else { None };
            let (policy, origin) = (gate.rights.machine_policy.clone(), plugin.map(|plugin| plugin.origin.clone()));
            (
                session.launcher().clone(),
                core.broker.bounds_of(actor).cloned(),
                policy,
                origin,
                gate.rights.vouched(actor, Capability::PaneControl),
            )
        });
        launcher.check_keeper()?;
        let refuse = |resource: &str, why| self.with(|core| core.broker.refuse(actor, "open-pane", resource, why));
        search_path::take_from_caller(actor, &launcher.default_path(), launches.iter_mut().map(|launch| &mut **launch));
        for launch in &mut launches {
            (launch.opener, launch.opener_origin) = (opener.clone(), origin.clone());
            launch.cwd.as_deref().map(check_folder).transpose()?;
            // The launcher would refuse it too, but only after the person had been asked, and with no record.
            if let Some(why) = policy.why_not_launch(&launch.command) {
                return Err(refuse(&shell_words::join(&launch.command), why));
            }
            let Some(bounds) = &bounds else {
                launcher.settle_bounds(launch)?;
                continue;
            };
            if let Confine::Asked(wishes) = &launch.confine {
                bounds.check_no_wider(wishes).map_err(|why| refuse("a wider confinement", why))?;
            }
            launch.confine = Confine::Within(bounds.handed_down().into());
        }
        Ok(launches.iter().filter_map(|launch| launch_case(&launcher, actor, launch, &vouched)).collect())
    }

    fn submit_opening(
        &self,
        actor: &Actor,
        target: Target,
        takes_focus: bool,
        request: Request,
        cases: Vec<(Case, PathBuf)>,
    ) -> Result<Ticket> {
        let opening = Opening { target, from: asking_pane(actor), takes_focus };
        self.with(|core| {
            let payload = Payload::cases(core.session(), Origin::of(core.session(), actor, None), cases);
            core.broker.submit(actor, opening, request, payload, Job::Open)
        })
    }
}

fn asking_pane(actor: &Actor) -> Option<PaneId> {
    if let Subject::Pane(pane) = actor.principal().subject() { Some(*pane) } else { None }
}

/// The person's changes wait for nothing.
fn lane_of(actor: &Actor) -> Kind {
    if actor.is_person() { Kind::Plain } else { Kind::Ordered }
}

fn lines_of(cases: &[(Case, PathBuf)]) -> String {
    cases.iter().map(|(case, _)| case.resource.id.as_str()).collect::<Vec<_>>().join("\n")
}

/// Returns the launch as a shell would spell it, with its folder. The person's own shell, unchanged, runs nothing yet.
fn launch_case(launcher: &Launcher, actor: &Actor, launch: &Launch, vouched: &[String]) -> Option<(Case, PathBuf)> {
    let added = launch.env.iter().filter(|(name, value)| !launcher.passes_on(name, value));
    let spell = |name: &str, value: &str| search_path::spell(name, value, &launcher.default_path());
    let assignments = added.map(|(name, value)| format!("{}={}", shell_words::quote(name), spell(name, value)));
    let command = launch.command.iter().map(|word| shell_words::quote(word).into_owned());
    let bounds = launch.confine.bounds();
    let words: Vec<String> = assignments.chain(command).chain(bounds.map(remark)).collect();
    let mut case = (!words.is_empty()).then(|| command_case(actor, words.join(" "), None))?;
    if let Some(bounds) = bounds {
        let writable: Vec<_> = bounds.roots().map(|root| root.to_string_lossy()).collect();
        case.context.extend([("confined".to_owned(), json!(true)), ("writable".to_owned(), json!(writable))]);
    }
    if is_vouched(vouched, &launch.command) {
        case.context.insert("vouched".into(), true.into());
    }
    Some((case, launch.cwd.clone().unwrap_or_default()))
}

/// Returns a shell comment for the end of a launch's command line. Being part of the line, it is shown to the person and
/// logged, and a remembered yes holds for no other bounds.
fn remark(bounds: &Bounds) -> String {
    let quoted = |path: &PathBuf| format!("{path:?}");
    let lists: [(&str, Vec<String>); 6] = [
        ("can write to", bounds.roots().map(quoted).collect()),
        ("keeps its state in", bounds.state.kept.iter().map(quoted).collect()),
        ("can read", bounds.readable.iter().chain(bounds.state.shown()).map(quoted).collect()),
        ("can reach", bounds.network.hosts().map(ToString::to_string).collect()),
        ("publishes", bounds.network.published.iter().map(ToString::to_string).collect()),
        ("keeps", bounds.variables.iter().map(|name| format!("{name:?}")).collect()),
    ];
    let given = lists.into_iter().filter(|(_, items)| !items.is_empty());
    given.fold("# confined".to_owned(), |remark, (what, items)| format!("{remark}; {what} {}", items.join(", ")))
}
