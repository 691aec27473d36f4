//! Links to other IOCs.

use std::sync::Arc;

use tactum_core::signal::Value;

use super::link::Link;
use super::record::Record;
use super::schema::slots::*;
use super::schema::{Field, RecordType, Role, Type};
use super::shared::Shared;
use super::values::Data;
use crate::ca::{Client, ClientConfig, Input, Output, Snapshot, Want};

/// The client, which is started for the first link that needs it.
#[derive(Default)]
pub struct Remote {
    pub config: Option<ClientConfig>,
    pub client: Option<Client>,
}

pub enum Port {
    Input(Input),
    Output(Output),
    /// To a channel with `$`, which takes a string as characters.
    Characters(Output),
}

/// The holder's field that a link's data come from or go to, if that may be text or an array.
pub fn carried(holder: &Record, link: &Field) -> Option<&'static Field> {
    let schema = holder.schema;
    match (holder.kind, link.slot) {
        (RecordType::ASub, slot @ ARRAY_INPUTS..ARRAYS) => {
            Some(schema.at(slot - ARRAY_INPUTS + ARRAYS))
        }
        (RecordType::ASub, slot @ ARRAY_OUTPUTS..RESULTS) => {
            Some(schema.at(slot - ARRAY_OUTPUTS + RESULTS))
        }
        (_, INP | OUT | DOL) => Some(schema.value()),
        _ if link.name == "SIOL" => Some(schema.value()),
        _ => None,
    }
}

impl Remote {
    pub fn open(
        &mut self,
        shared: &Arc<Shared>,
        holder: &Record,
        field: &Field,
        channel: &str,
        link: Link,
    ) -> Result<Port, String> {
        if let Some(config) = self.config.clone().filter(|_| self.client.is_none()) {
            self.client = Some(Client::start(config).map_err(|error| error.cause)?);
        }
        let client = self.client.as_ref().ok_or("the database has been closed")?;
        let carried = carried(holder, field);
        let is_text = carried.is_some_and(|field| holder.number_type(field).is_none());
        if field.kind != Type::Link(Role::Input) {
            if let Some((_, size)) = carried.and_then(|field| holder.text_place(field))
                && channel.ends_with('$')
            {
                return Ok(Port::Characters(client.output(channel, size, 0)));
            }
            let elements = carried.map_or(1, |field| holder.capacity(field));
            return Ok(Port::Output(client.output(
                channel,
                elements,
                if is_text { elements } else { 0 },
            )));
        }
        let (shared, id) = (Arc::downgrade(shared), holder.id as usize);
        let on_news = move || {
            if let Some(shared) = shared.upgrade() {
                let holder = &shared.records[id];
                if link.process.wakes(holder) {
                    shared.trigger(holder, holder.owner, None);
                }
            }
        };
        let want = if is_text && !channel.ends_with('$') { Want::Text } else { Want::Numbers };
        let on_news = link.process.listens().then(|| Box::new(on_news) as Box<dyn Fn() + Send>);
        Ok(Port::Input(client.input(channel, want, on_news)))
    }
}

impl Port {
    pub fn is_connected(&self) -> bool {
        match self {
            Self::Input(input) => input.connected(),
            Self::Output(output) | Self::Characters(output) => output.connected(),
        }
    }

    pub fn latest(&mut self) -> Option<&Snapshot> {
        if let Self::Input(input) = self { input.latest() } else { None }
    }

    /// False while it is not connected.
    pub fn put(&mut self, data: Data<'_>) -> bool {
        match (self, data.characters()) {
            (Self::Input(_), _) => false,
            (Self::Characters(output), Some(bytes)) => {
                output.put(|values| bytes.chain([0]).for_each(|byte| values.push(Value::U8(byte))))
            }
            (Self::Output(output) | Self::Characters(output), _) => output.put(|values| {
                let scalars = (0..data.len()).map_while(|at| data.get(at));
                scalars.for_each(|scalar| values.push_scalar(&scalar));
            }),
        }
    }
}
