//! Plain arguments: those whose value goes unchanged into one field of an API.
//!
//! A part that has a [`Mapped`] compares, creates and updates all such arguments alike, so a new one needs only its
//! declaration and its [`Mapping`].

use serde::Serialize;

use crate::{Comparison, Field};

/// The calls of one kind of object.
pub trait Api: 'static {
    /// The object as the service describes it.
    type Described;
    /// The request that creates it.
    type Create;
    /// The request that updates it.
    type Update;
}

/// How to read and write a value of the type `T` in an [`Api`].
pub struct Mapping<A: Api, T> {
    pub read: fn(&A::Described) -> T,
    pub create: fn(A::Create, &T) -> A::Create,
    /// Receives the request, the wanted value and the live value.
    pub update: fn(A::Update, &T, &T) -> A::Update,
}

/// The value to write for an optional argument. One that has been removed since it was `applied` returns to its
/// `default`. One that has never been set gives `None`, and stays as the object has it.
pub fn setting<T>(given: Option<T>, applied: Option<T>, default: T) -> Option<T> {
    given.or(applied.map(|_| default))
}

/// The wanted values of an object's plain arguments.
pub struct Mapped<A: Api>(Vec<(Field, Box<dyn Wanted<A>>)>);

impl<A: Api> Default for Mapped<A> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<A: Api> Mapped<A> {
    pub fn add<T>(&mut self, field: Field, mapping: Mapping<A, T>, wanted: T)
    where
        T: PartialEq + Serialize + Send + Sync + 'static,
    {
        self.0.push((field, Box::new((mapping, wanted))));
    }

    /// Adds an optional argument, unless it is to be left as the object has it. See [`setting`].
    pub fn add_setting<T>(&mut self, field: Field, mapping: Mapping<A, T>, wanted: Option<T>)
    where
        T: PartialEq + Serialize + Send + Sync + 'static,
    {
        if let Some(wanted) = wanted {
            self.add(field, mapping, wanted);
        }
    }

    pub fn compare(&self, live: &A::Described, comparison: &mut Comparison) {
        self.0.iter().for_each(|(field, wanted)| wanted.compare(*field, live, comparison));
    }

    /// The mapped fields that differ according to `changes`.
    pub fn changed(&self, changes: &Comparison) -> Vec<Field> {
        self.0.iter().map(|(field, _)| *field).filter(|field| changes.includes(*field)).collect()
    }

    /// `request` with every value.
    pub fn create(&self, request: A::Create) -> A::Create {
        self.0.iter().fold(request, |request, (_, wanted)| wanted.create(request))
    }

    /// `request` with the values of `fields`.
    pub fn update(&self, request: A::Update, live: &A::Described, fields: &[Field]) -> A::Update {
        let chosen = self.0.iter().filter(|(field, _)| fields.contains(field));
        chosen.fold(request, |request, (_, wanted)| wanted.update(request, live))
    }

    /// `request` with every value, for a call that resets whatever it is not given.
    pub fn update_all(&self, request: A::Update, live: &A::Described) -> A::Update {
        self.0.iter().fold(request, |request, (_, wanted)| wanted.update(request, live))
    }
}

/// A mapping and its wanted value, with the value's type erased.
trait Wanted<A: Api>: Send + Sync {
    fn compare(&self, field: Field, live: &A::Described, comparison: &mut Comparison);

    fn create(&self, request: A::Create) -> A::Create;

    fn update(&self, request: A::Update, live: &A::Described) -> A::Update;
}

impl<A: Api, T: PartialEq + Serialize + Send + Sync> Wanted<A> for (Mapping<A, T>, T) {
    fn compare(&self, field: Field, live: &A::Described, comparison: &mut Comparison) {
        comparison.mirror(field, &self.1, &(self.0.read)(live));
    }

    fn create(&self, request: A::Create) -> A::Create {
        (self.0.create)(request, &self.1)
    }

    fn update(&self, request: A::Update, live: &A::Described) -> A::Update {
        (self.0.update)(request, &self.1, &(self.0.read)(live))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An object with a width and a height. A request lists what it sets.
    struct Boxes;

    impl Api for Boxes {
        type Described = [u32; 2];
        type Create = String;
        type Update = String;
    }

    fn side<const INDEX: usize>() -> Mapping<Boxes, u32> {
        Mapping {
            read: |live| live[INDEX],
            create: |request, wanted| format!("{request}[{INDEX}={wanted}]"),
            update: |request, wanted, live| format!("{request}[{INDEX}:{live}->{wanted}]"),
        }
    }

    #[test]
    fn one_mapping_serves_the_create_the_comparison_and_the_update() {
        let (mut mapped, live) = (Mapped::default(), [3, 9]);
        mapped.add(Field::new("width"), side::<0>(), 3);
        mapped.add(Field::new("height"), side::<1>(), 4);
        assert_eq!(mapped.create(String::new()), "[0=3][1=4]");

        let mut changes = Comparison::default();
        mapped.compare(&live, &mut changes);
        assert_eq!(changes.summary().as_deref(), Some("height changed"));
        assert_eq!(mapped.update(String::new(), &live, &mapped.changed(&changes)), "[1:9->4]");
        assert_eq!(mapped.update_all(String::new(), &live), "[0:3->3][1:9->4]");
    }
}
