//! The sandbox, runtime, egress and preview controls, tried from inside by the hostile package and
//! app in `tests/fixtures/hostile`.

mod egress;
mod escapes;
mod gvisor;
mod lifecycle;
mod limits;
mod local;
mod origins;
mod orphans;
mod previews;
mod rig;
mod volume_faults;
mod volumes;
