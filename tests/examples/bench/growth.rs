//! What idle and many things cost: memory, thawing, starting up, and the API as projects add up.

use std::time::Duration;

use redstone_proto::v1::projects_client::ProjectsClient;
use redstone_proto::v1::runtime_client::RuntimeClient;
use redstone_proto::v1::{CreateProjectRequest, ListProjectsRequest, ProjectRequest};
use redstone_tests::{Redstone, block_on, http, wait_until};

use crate::host::{allocated_mb, daemons_mb, pss_mb};
use crate::report::{Samples, alone, compare, figure, in_turns, milliseconds};

pub fn serve_tiny_app(redstone: &Redstone, name: &str) -> String {
    let server = "require('http').createServer((_, response) => response.end('up')).listen(process.env.PORT);";
    redstone.import(name, &[("package.json", "{}"), ("index.js", server)]);
    redstone.preview(name)
}

pub fn thawing() {
    let redstone = Redstone::prepare().set("preview.freeze_after_s", 1).started();
    let url = serve_tiny_app(&redstone, "app");
    let mut runtime = RuntimeClient::new(redstone.channel());
    let request = || milliseconds(|| assert_eq!(http::get(&url).text(), "up"));
    let mut frozen = |_| {
        wait_until("the freeze", || {
            block_on(runtime.get_preview(project("app"))).unwrap().get_ref().state == "frozen"
        });
        request()
    };
    let mut running = |_| {
        // The engine goes on with a thaw after its request is answered, and would slow this one.
        std::thread::sleep(Duration::from_millis(100));
        request()
    };
    let [frozen, running] = in_turns(21, [&mut frozen, &mut running]);
    compare("A request to a frozen and to a running preview, ms", &frozen, &running, "+25");
}

pub fn starting_up() {
    let mut redstone = Redstone::start();
    let mut up = |_| {
        redstone.stop();
        milliseconds(|| {
            redstone.launch(redstone.command().arg("up"));
            let service = redstone.service();
            let ready = |_| {
                std::thread::sleep(Duration::from_millis(1));
                (service.stdout() + &service.stderr()).contains("Redstone is ready")
            };
            assert!((0..30_000).any(ready));
        })
    };
    let [times] = in_turns(15, [&mut up]);
    alone("`redstone up` to ready, ms", &times, "300");
    figure("The six idle processes, PSS in MB", daemons_mb(&redstone), "45");
    figure("The part of that which is not their programs' files", allocated_mb(&redstone), "");
}

fn project(name: &str) -> ProjectRequest {
    ProjectRequest { project: name.into() }
}

fn shims_mb(redstone: &Redstone) -> f64 {
    let pid = |container: &String| {
        redstone.engine.docker(&["inspect", "--format={{.State.Pid}}", container])
    };
    redstone.containers().iter().map(|container| pss_mb(pid(container).parse().unwrap())).sum()
}

fn report(redstone: &Redstone, load: &str) {
    let (mut projects, mut times) = (ProjectsClient::new(redstone.channel()), Samples::default());
    for _ in 0..200 {
        times.push(milliseconds(|| {
            block_on(projects.get_project(project("p0"))).unwrap();
            block_on(
                projects.list_projects(ListProjectsRequest { page_size: 3, ..Default::default() }),
            )
            .unwrap();
        }));
    }
    alone(&format!("{load}: get a project and list a page, ms"), &times, "flat");
    figure(&format!("{load}: the six processes, PSS in MB"), daemons_mb(redstone), "");
}

pub fn growing() {
    let live = Redstone::prepare().set("preview.freeze_after_s", 3600).started();
    let idle = daemons_mb(&live);
    for range in [0..3, 3..30] {
        let count = range.end;
        range.for_each(|n| drop(http::get(&serve_tiny_app(&live, &format!("p{n}")))));
        report(&live, &format!("{count} live previews"));
        let each = (daemons_mb(&live) - idle + shims_mb(&live)) / f64::from(count);
        figure(&format!("{count} live previews: each, with its shim, PSS in MB"), each, "3");
    }
    drop(live);

    let sleeping = Redstone::prepare().set("preview.sleep_after_s", 2).started();
    for range in [0..10, 10..100] {
        let count = range.end;
        range.for_each(|n| drop(serve_tiny_app(&sleeping, &format!("p{n}"))));
        wait_until("all to sleep", || sleeping.containers().is_empty());
        report(&sleeping, &format!("{count} sleeping previews"));
    }
    drop(sleeping);

    let stored = Redstone::start();
    let mut projects = ProjectsClient::new(stored.channel());
    for range in [0..100, 100..1000] {
        let count = range.end;
        for n in range {
            let request = CreateProjectRequest { name: format!("p{n}"), starter: "static".into() };
            block_on(projects.create_project(request)).unwrap();
        }
        report(&stored, &format!("{count} stored projects"));
    }
}
