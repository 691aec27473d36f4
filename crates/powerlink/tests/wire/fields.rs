//! A message as the fields of Wireshark's dissector.

use tactum_powerlink::wire::*;

/// Wireshark 4.0 cuts the field to one byte, and has the whole code only in its summary.
pub const ABORT_CODE: &str = "_ws.col.Info";

pub type Fields = Vec<(String, u64)>;

macro_rules! add {
    ($fields:expr, $prefix:literal: $($name:literal = $value:expr),* $(,)?) => {{
        $($fields.push((format!("epl.{}{}", $prefix, $name), $value as u64));)*
    }};
}

pub fn of(message: &Message, over_udp: bool) -> Fields {
    let mut all = Fields::new();
    add!(all, "": "mtyp" = message.body.kind());
    if !over_udp {
        add!(all, "": "dest" = message.to.0, "src" = message.from.0);
    }
    match message.body {
        Body::Soc(soc) => add!(all, "soc.": "mc" = soc.multiplex_toggle,
            "ps" = soc.prescaler_toggle, "relativetime" = soc.relative_time_us),
        Body::Preq(preq) => add!(all, "preq.": "ms" = preq.multiplexed,
            "ea" = preq.exception_acknowledge, "rd" = preq.ready, "pdov" = preq.pdo_version,
            "size" = preq.payload.len()),
        Body::Pres(pres) => add!(all, "pres.": "stat" = pres.state.code(), "ms" = pres.multiplexed,
            "en" = pres.exception_new, "rd" = pres.ready, "pr" = pres.pending.priority,
            "rs" = pres.pending.count, "pdov" = pres.pdo_version, "size" = pres.payload.len()),
        Body::Soa(soa) => invitation(&soa, &mut all),
        Body::Ainv(soa) => add!(all, "": "soa.stat" = soa.state.code(),
            "asnd.svid" = soa.service.code()),
        Body::Amni => {}
        Body::Ident(it) => add!(all, "asnd.ires.": "en" = it.exception_new,
            "ec" = it.exception_clear, "pr" = it.pending.priority, "rs" = it.pending.count,
            "state" = it.state.code(), "eplver" = it.version, "features" = it.features.0,
            "mtu" = it.mtu, "pollinsize" = it.preq_limit, "polloutsizes" = it.pres_limit,
            "resptime" = it.response_time_ns, "devicetype" = it.device_type & 0xffff,
            "devicetype.add" = it.device_type >> 16, "vendorid" = it.vendor,
            "productcode" = it.product, "revisionno" = it.revision, "serialno" = it.serial,
            "confdate" = it.configuration_date, "conftime" = it.configuration_time,
            "appswdate" = it.software_date, "appswtime" = it.software_time,
            "ip" = it.ip_address, "subnet" = it.subnet_mask, "gateway" = it.gateway),
        Body::Status(status) => {
            add!(all, "asnd.sres.": "en" = status.exception_new, "ec" = status.exception_clear,
                "pr" = status.pending.priority, "rs" = status.pending.count,
                "stat" = status.state.code());
            add!(all, "asnd.res.seb.": "bit0" = status.static_errors[0] & 1);
            if let Some(entry) = status.entries.first() {
                add!(all, "asnd.sres.el.entry.": "type.mode" = entry.mode(),
                    "type.profile" = entry.profile(), "type.bit14" = entry.is_emergency(),
                    "type.bit15" = entry.is_status(), "code" = entry.code().0,
                    "add" = entry.detail());
            }
        }
        Body::NmtRequest(wish) => add!(all, "asnd.nmtrequest.": "rcid" = wish.command.code(),
            "rct" = wish.target.0),
        Body::Command(command) => {
            add!(all, "asnd.nmtcommand.": "cid" = command.command.code());
            if let (NmtCommand::ResetNode, Some(reason)) = (command.command, command.reason()) {
                add!(all, "asnd.nmtcommand.": "resetnode_reason" = reason.0);
            }
        }
        Body::Sdo(sdo) => transfer(&sdo, &mut all),
        Body::SyncResponse(sync) => {
            add!(all, "asnd.syncresponse.": "mode" = sync.chaining, "latency" = sync.latency_ns,
                "delay.station" = sync.sync_node.0, "delay" = sync.sync_delay_ns,
                "fst.val" = sync.pres_time_first_ns.is_some(),
                "sec.val" = sync.pres_time_second_ns.is_some());
            if let Some(time) = sync.pres_time_first_ns {
                add!(all, "asnd.syncresponse.": "pres.fst" = time);
            }
        }
        Body::OtherService { service, .. } => add!(all, "asnd.": "svid" = service),
    }
    all
}

fn invitation(soa: &Soa, all: &mut Fields) {
    add!(all, "soa.": "stat" = soa.state.code(), "svid" = soa.service.code(),
        "svtg" = soa.target.0, "eplv" = soa.version);
    // Wireshark shows these only where they mean something.
    if soa.service == Service::StatusRequest {
        add!(all, "soa.": "ea" = soa.exception_acknowledge, "er" = soa.exception_reset);
    }
    if soa.service != Service::SyncRequest {
        return;
    }
    let sync = soa.sync;
    add!(all, "soa.": "adva" = sync.target_mac.is_some(), "prmrst" = sync.chaining == Some(false),
        "prmst" = sync.chaining == Some(true));
    for (name, time) in [
        ("prft", sync.pres_time_first_ns),
        ("prsc", sync.pres_time_second_ns),
        ("mnft", sync.mn_delay_first_ns),
        ("mnsc", sync.mn_delay_second_ns),
        ("tm", sync.fall_back_ns),
    ] {
        all.push((format!("epl.soa.{name}"), time.is_some().into()));
        all.extend(time.map(|time| (format!("epl.soa.{name}.end"), time.into())));
    }
}

fn transfer(sdo: &Sdo, all: &mut Fields) {
    let Sequence { received, rcon, sent, scon } = sdo.sequence;
    add!(all, "asnd.sdo.seq.": "receive.sequence.number" = received, "receive.con" = rcon,
        "send.sequence.number" = sent, "send.con" = scon);
    let Some(command) = sdo.command.filter(|command| command.id != SdoCommandId::Nil) else {
        return;
    };
    add!(all, "asnd.sdo.cmd.": "transaction.id" = command.transaction,
        "response" = command.response, "abort" = command.abort,
        "segmentation" = command.segmentation);
    // Wireshark shows no more of an empty command, and no sub-index 0.
    if command.data.is_empty() {
        return;
    }
    add!(all, "asnd.sdo.cmd.": "command.id" = command.id.code(),
        "segment.size" = command.data.len());
    let (total, data) = command.split_total().unwrap();
    if let Some(total) = total {
        add!(all, "asnd.sdo.cmd.": "data.size" = total);
    }
    if let Some(code) = command.abort_code() {
        return all.push((ABORT_CODE.into(), code.0.into()));
    }
    let address = match (command.id, command.response, command.segmentation) {
        (_, _, Segmentation::Middle | Segmentation::Last) => None,
        (SdoCommandId::ReadByIndex | SdoCommandId::WriteByIndex, false, _) => {
            Some(Address::split(data).unwrap().0)
        }
        (SdoCommandId::WriteMultiple, false, _) | (SdoCommandId::ReadMultiple, true, _) => {
            Records::new(data).collect::<Result<Vec<_>, _>>().unwrap().first().map(|r| r.address)
        }
        // Wireshark 4.0 misreads WriteMultiple responses and ReadMultiple requests.
        _ => None,
    };
    if let Some(address) = address {
        add!(all, "asnd.sdo.cmd.data.": "index" = address.index);
        if address.sub != 0 {
            add!(all, "asnd.sdo.cmd.data.": "subindex" = address.sub);
        }
    }
}
