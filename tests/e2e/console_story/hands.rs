//! The two ways to work the console. One story is told with either.

use redstone_tests::Page;

#[derive(Clone, Copy)]
pub enum Hands {
    Pointer,
    /// Nothing but key presses moves the focus.
    Keyboard,
}

impl Hands {
    #[track_caller]
    pub fn press(self, page: &Page, selector: &str) {
        match self {
            Self::Pointer => page.click(selector),
            Self::Keyboard => {
                page.tab_to(selector);
                // With no other key in between, two quick presses of Enter would count as one.
                page.key("Shift");
                page.key("Enter");
            }
        }
    }

    #[track_caller]
    pub fn write(self, page: &Page, selector: &str, text: &str) {
        match self {
            Self::Pointer => page.fill(selector, text),
            Self::Keyboard => {
                page.tab_to(selector);
                page.key("Control+a");
                page.type_keys(text);
            }
        }
    }

    #[track_caller]
    pub fn tick(self, page: &Page, selector: &str) {
        match self {
            Self::Pointer => page.click(selector),
            Self::Keyboard => {
                page.tab_to(selector);
                page.key("Space");
            }
        }
    }

    /// Chooses the radio button after the one that is chosen.
    #[track_caller]
    pub fn choose_next(self, page: &Page, name: &str) {
        let chosen = format!("[name={name}]:checked");
        match self {
            Self::Pointer => page.click(&format!("label:has({chosen}) + label")),
            Self::Keyboard => {
                page.tab_to(&chosen);
                page.key("ArrowDown");
            }
        }
    }

    /// Chooses from a list by typing, which either hand does once it is there.
    #[track_caller]
    pub fn select(self, page: &Page, selector: &str, start: &str) {
        page.wait_for(&format!("{selector}:has(option:has-text({start:?}))"));
        match self {
            Self::Pointer => page.click(selector),
            Self::Keyboard => {
                page.tab_to(selector);
                page.key("Space");
            }
        }
        page.type_keys(start);
        page.key("Enter");
    }
}
