//! Steering the agent from the console: images, modes, questions, the queue, and the receipt.

use redstone_model_server::{Fault, Gate, ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, Value, json};

use crate::console::{PROMPT, ask, button, link, set_up, visit};
use crate::tasks::{KEY, with_model, write};

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const INSTRUCTIONS: &str = "dialog [name=instructions]";
const QUEUE: &str = "[aria-label='Queued messages']";

const GUEST_BOOK: &str = "<!doctype html><title>Guests</title><h1>Guest book</h1>\
    <label>Name <input></label><button>Sign</button><ul></ul><script>\
    const [field, sign, list] = document.querySelectorAll('input, button, ul');\
    sign.onclick = () => list.append(Object.assign(document.createElement('li'), \
    {textContent: field.value}));</script>";

/// Pastes or drops a picture of 4,000 by 3,000 pixels into the prompt's box.
pub fn give_picture(page: &Page, event: &str, name: &str, media_type: &str) {
    page.eval(&format!(
        "(async () => {{
            const canvas = new OffscreenCanvas(4000, 3000);
            canvas.getContext('2d').fillRect(500, 500, 2000, 1500);
            const [type, files] = [{media_type:?}, new DataTransfer()];
            files.items.add(new File([await canvas.convertToBlob({{type}})], {name:?}, {{type}}));
            const init = {{clipboardData: files, dataTransfer: files, bubbles: true}};
            const Kind = {event:?} === 'paste' ? ClipboardEvent : DragEvent;
            document.querySelector({PROMPT:?}).dispatchEvent(new Kind({event:?}, init));
        }})()"
    ));
    page.wait_for(&button(&format!("Remove {name}")));
}

pub fn property(page: &Page, selector: &str, name: &str) -> Value {
    page.eval(&format!("document.querySelector({selector:?}).{name}"))
}

pub fn reload(page: &Page) {
    let address = page.eval("location.href");
    page.goto("about:blank");
    page.goto(address.as_str().unwrap());
}

fn choose_mode(page: &Page, mode: &str) {
    page.click(&format!("role=radio[name={mode:?}]"));
}

fn question(text: &str, options: &[&str]) -> Step {
    Step::call("ask_user", json!({"question": text, "options": options}))
}

fn plans_from_a_picture_on_the_first_screen(redstone: &Redstone, model: &ModelServer, page: &Page) {
    let not_a_picture = redstone.scratch("notes.png");
    std::fs::write(&not_a_picture, "plain words").unwrap();
    page.upload("[name=images]", &not_a_picture);
    page.wait_for_text("“notes.png” cannot be read as an image");
    give_picture(page, "paste", "sketch.png", "image/png");
    give_picture(page, "drop", "photo.JPG", "image/jpeg");
    page.click(&button("Remove sketch.png"));
    let photo = "img[alt='photo.JPG']";
    page.wait_until(&format!("document.querySelector({photo:?}).naturalWidth === 1568"));
    let shown = property(page, photo, "src");

    model.script([Step::say("1. Add a form.\n2. List the guests.")]);
    page.wait_until("document.querySelector('option[value=static]')");
    page.press("[aria-label=Starter]", "p");
    page.press("role=radio[name='Build']", "ArrowRight");
    ask(page, "Guests");
    page.wait_for("[aria-label=Plan] li:has-text('List the guests.')");
    let images = model.last_transcript().images;
    let sent = images.iter().map(|sent| format!("data:{};base64,{}", sent.media_type, sent.base64));
    assert_eq!(json!(sent.collect::<Vec<_>>()), json!([shown]));
}

fn instructs_without_overwriting(redstone: &Redstone, page: &Page) {
    page.click(&button("Instructions"));
    page.fill(INSTRUCTIONS, "Say guest, never user.");
    redstone.put("Guests", "AGENTS.md", "Written meanwhile.");
    page.press(INSTRUCTIONS, "Control+s");
    page.wait_for_text("changed while you were editing it");
    assert_eq!(redstone.cat("Guests", "AGENTS.md"), "Written meanwhile.");
    page.click(&button("Save mine anyway"));
    page.wait_for(&button("Done"));
    assert_eq!(redstone.cat("Guests", "AGENTS.md"), "Say guest, never user.");
    page.press(INSTRUCTIONS, "Escape");
}

fn approves_answers_and_queues(model: &ModelServer, page: &Page) {
    let may_go_on = Gate::default();
    let sign = json!([
        {"action": "type", "target": "Name", "value": MARKUP},
        {"action": "click", "target": "Sign"},
    ]);
    model.script([
        Step::fault(Fault::RateLimited { retry_after_s: 1 }),
        question(MARKUP, &["Newest first", "Oldest first"]).held_by(&may_go_on),
        question("What is it called?", &[]),
        Step::call("read_file", json!({"path": "index.html"})),
        write("index.html", GUEST_BOOK),
        Step::call("open_page", json!({"path": "/"}))
            .and_call("use_page", json!({"actions": sign})),
        Step::say("Guests can sign."),
        Step::say("It is one page."),
    ]);
    page.wait_until("document.querySelector('article img[alt^=Image]')?.naturalWidth === 1568");
    page.click(&button("Approve and build"));
    page.wait_for("article >> text=/Waited \\d+ s: \\w+/");

    give_picture(page, "paste", "later.png", "image/png");
    ask(page, "Make it purple");
    page.wait_for(&format!("{QUEUE} >> text=Queued · Build · 1 image"));
    assert_eq!(property(page, PROMPT, "value"), "");
    reload(page);
    page.click(&button("Withdraw"));
    page.click(&button("Remove Image 1"));
    assert_eq!(property(page, PROMPT, "value"), "Make it purple");
    choose_mode(page, "Ask");
    ask(page, "How large is it?");
    page.wait_for(&format!("{QUEUE} >> text=Queued · Ask"));

    may_go_on.open();
    page.wait_for_text("Waiting for an answer");
    reload(page);
    assert_eq!(page.text("article form output"), MARKUP);
    page.assert_accessible();
    page.click(&button("Oldest first"));
    page.wait_for_text("What is it called?");
    page.fill("[name=answer]", "The visitors' book");
    page.press("[name=answer]", "Enter");

    page.wait_for("article:nth-of-type(3) >> text=It is one page.");
    let conversation = page.text("[aria-label=Conversation]");
    assert!(conversation.contains("Oldest first") && conversation.contains("The visitors' book"));
    assert!(!conversation.contains("purple") && !conversation.contains("Approve and build"));
    model.assert_finished();
}

fn reads_the_receipt(page: &Page) {
    let built = "article:nth-of-type(2)";
    page.click(&format!("{built} >> text=Worked for"));
    for words in ["Open the page", "Try the page", "Check that the page works", "Page passed"] {
        page.wait_for(&format!("{built} >> text={words}"));
    }
    page.click(&format!("{built} summary"));
    page.wait_for(&format!("{built} >> {}", link("index.html")));
    page.press(&button("Screenshot of the app as this task left it"), "Enter");
    page.wait_until("document.querySelector('dialog img')?.naturalWidth > 300");
    page.press("dialog button", "Escape");
    page.click(&format!("{built} >> {}", link("Review")));
    page.wait_for("dt:text-is('Model') + dd:text-is('scripted')");
    page.wait_for("dt:text-is('Cost') + dd");
    assert!(page.text("details ol").contains("Sign"));
    assert_eq!(page.eval("document.querySelectorAll('img[src=x]').length"), 0);
}

fn sees_why_a_task_failed(model: &ModelServer, page: &Page) {
    visit(page, page.eval("location.hash.split('/history')[0]").as_str().unwrap());
    choose_mode(page, "Build");
    model.script([Step::fault(Fault::Unauthorized)]);
    ask(page, "Add a footer");
    let explanation = page.text("role=alert >> blockquote");
    assert!(explanation.contains("[key]") && !explanation.contains(KEY), "{explanation}");

    model.script([write("footer.txt", "Bye").reporting_input_tokens(1_500_000)]);
    page.click(&button("Try again"));
    page.wait_for("role=alert >> text=/budget.*so far is kept/s");
    page.wait_for(&button("Continue"));
    page.wait_for_text("· cost 3.00");
    page.click(&button("Account"));
    page.wait_for("role=menu >> text=/^3\\.\\d\\d of 20\\.00$/");
    model.assert_finished();
}

#[test]
fn a_person_plans_from_a_picture_answers_queues_and_reads_what_it_cost() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let prices = Redstone::prepare().set("ai.input_price", 2).set("ai.output_price", 1);
    let budgets = prices.set("agent.task_budget", 2).set("agent.monthly_budget", 20);
    let redstone = with_model(budgets, &model);
    let page = set_up(&redstone, &Browser::launch());

    plans_from_a_picture_on_the_first_screen(&redstone, &model, &page);
    instructs_without_overwriting(&redstone, &page);
    approves_answers_and_queues(&model, &page);
    reads_the_receipt(&page);
    sees_why_a_task_failed(&model, &page);
    assert!(!page.errors().concat().contains("Content Security Policy"), "{:?}", page.errors());
}
