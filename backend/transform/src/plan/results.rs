//! The names that a plan's rows go by, and which of them each output gets.

use std::ops::Range;

use limna_extensions::{Result, host};
use limna_model::Error;
use limna_model::names::{same_id, suggest};
use limna_query::spark::Frame;

use super::{Plan, Transformer};

const ROWS_SO_FAR: &str = "limna_rows_so_far";
const USUAL_STEP_NAME: &str = "sqlTransform";

/// The frames that a query can name.
pub(crate) type Views = Vec<(String, Frame)>;

impl Plan<'_> {
    /// The main one first.
    pub fn input_ids(&self) -> &[String] {
        &self.input_ids
    }

    pub fn output_ids(&self) -> &[String] {
        &self.output_ids
    }

    /// A copy, in which to make one of several results.
    ///
    /// Each output works out its rows anew from the inputs. So pass what is random or costly through [`Self::map_all`] first.
    #[must_use]
    pub fn branch(&self) -> Self {
        Self {
            input_ids: self.input_ids.clone(),
            output_ids: self.output_ids.clone(),
            views: self.views.clone(),
            current: self.current.clone(),
            added_type: self.added_type.clone(),
            ..*self
        }
    }

    /// The rows of each branch go by its name from now on, and take the place of the rows so far.
    pub fn set_results(&mut self, branches: Vec<(String, Self)>) {
        (self.current, self.names_results) = (None, true);
        branches.iter().for_each(|(name, branch)| self.set_result(name, branch.rows().clone()));
    }

    /// Replaces an input or result by what `steps` make of it alone.
    pub fn apply_to(&mut self, name: &str, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let frame = self.view(name).ok_or_else(|| self.unknown(name, 0..self.views.len()))?.clone();
        let (views, ids) = (vec![(name.to_owned(), frame)], vec![name.to_owned()]);
        let mut alone =
            Self { views, results: 0, input_ids: ids.clone(), output_ids: ids, current: None, ..self.branch() };
        steps(&mut alone)?;
        self.set_result(name, alone.rows().clone());
        // An action's one input stands for the rows so far.
        if self.current.is_some() && matches!(&self.input_ids[..], [only] if same_id(only, name)) {
            self.add(ROWS_SO_FAR, alone.rows().clone());
            self.current = alone.current.or(self.current.take());
        }
        Ok(())
    }

    /// One of an action's transformers. Unless it names results itself, its rows go by `name` for those after it.
    pub(crate) fn step(&mut self, name: Option<&str>, transformer: &dyn Transformer) -> Result<()> {
        self.names_results = false;
        transformer.apply(self)?;
        if self.names_results {
            return Ok(());
        }
        let rows = self.sole_result()?;
        // An action's one input stands for the rows so far.
        if let [only] = &self.input_ids.clone()[..] {
            self.add(only, rows.clone());
        }
        self.add(name.unwrap_or(USUAL_STEP_NAME), rows.clone());
        self.add(ROWS_SO_FAR, rows.clone());
        self.current = Some(rows);
        Ok(())
    }

    /// Names the type in any error of the work, be it now or when the rows come.
    pub(crate) fn as_added(&mut self, type_name: &str, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = self.added_type.replace(type_name.to_owned());
        let outcome = host::guarded(|| work(self)).map_err(self.blame());
        self.added_type = before;
        Ok(outcome?)
    }

    pub(super) fn blame(&self) -> impl Fn(Error) -> Error + Clone + use<> {
        let place = self.added_type.as_ref().map(|name| format!("The {name} failed"));
        move |error| match &place {
            Some(place) => error.within(place),
            None => error,
        }
    }

    /// The name by which a query finds the rows so far.
    pub(crate) fn name_of_rows(&self) -> &str {
        if self.current.is_some() { ROWS_SO_FAR } else { &self.input_ids[0] }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.views.iter().map(|(name, _)| name.as_str()).filter(|name| *name != ROWS_SO_FAR)
    }

    pub(crate) fn rows(&self) -> &Frame {
        let main_input = || self.view(&self.input_ids[0]).unwrap_or(&self.views[self.results].1);
        self.current.as_ref().unwrap_or_else(main_input)
    }

    pub(crate) fn set_rows(&mut self, rows: limna_model::Result<Frame>) -> Result<()> {
        self.current = Some(rows?);
        Ok(())
    }

    pub(super) fn inputs(&self) -> Vec<Frame> {
        let others = self.input_ids[1..].iter().filter_map(|id| self.view(id));
        [self.rows()].into_iter().chain(others).cloned().collect()
    }

    pub(super) fn set_result(&mut self, name: &str, frame: Frame) {
        self.names_results = true;
        self.add(name, frame.clone());
        if matches!(&self.output_ids[..], [only] if same_id(only, name)) {
            self.add(ROWS_SO_FAR, frame.clone());
            self.current = Some(frame);
        }
    }

    fn view(&self, name: &str) -> Option<&Frame> {
        self.views.iter().find(|(own, _)| same_id(own, name)).map(|(_, frame)| frame)
    }

    fn add(&mut self, name: &str, frame: Frame) {
        self.views.insert(0, (name.to_owned(), frame));
        self.results += 1;
    }

    fn sole_result(&self) -> limna_model::Result<Frame> {
        if self.output_ids.len() > 1 {
            return Err(Error::invalid(
                "This makes one result, and the action has several outputs. Use a SQLDfsTransformer, or wrap it in a DfTransformerWrapperDfsTransformer.",
            ));
        }
        Ok(self.rows().clone())
    }

    fn unknown(&self, name: &str, among: Range<usize>) -> Error {
        let names = self.views[among].iter().map(|(name, _)| name.as_str()).filter(|name| *name != ROWS_SO_FAR);
        Error::invalid(format!("There is no result {name}. {}", suggest(name, names)))
    }

    /// For an action that is not whole yet: its newest result, and all that a further step could name.
    pub(crate) fn so_far(self) -> (Frame, Views) {
        let (newest, mut views) = (self.current.unwrap_or_else(|| self.views[0].1.clone()), Views::new());
        for (name, frame) in self.views.into_iter().filter(|(name, _)| name != ROWS_SO_FAR) {
            views.extend(views.iter().all(|(newer, _)| !same_id(newer, &name)).then_some((name, frame)));
        }
        (newest, views)
    }

    /// A frame for each output.
    pub(crate) fn finish(self) -> limna_model::Result<Vec<Frame>> {
        if self.output_ids.len() > 1 && self.current.is_some() {
            return Err(Error::invalid("It ends with one result, and has several outputs. List one."));
        }
        let is_copy = self.results == 0 && self.input_ids.len() == 1;
        if self.output_ids.len() == 1 && (self.current.is_some() || is_copy) {
            return Ok(vec![self.rows().clone()]);
        }
        let result = |id: &String| {
            let found = self.views[..self.results].iter().find(|(name, _)| same_id(name, id));
            let missing = || self.unknown(id, 0..self.results).within("Each output needs a query of its name");
            found.map(|(_, frame)| frame.clone()).ok_or_else(missing)
        };
        self.output_ids.iter().map(result).collect()
    }
}
