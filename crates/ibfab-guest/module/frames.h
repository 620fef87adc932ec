/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What travels between the adapter and the simulator. The other end is
 * ibfab-serve's guest_adapter/frames.rs, which has the same names and sizes.
 *
 * Numbers are in the machine's byte order unless their type says otherwise,
 * and have the values of Linux's own enums.
 */
#ifndef IBSOFT_FRAMES_H
#define IBSOFT_FRAMES_H

#include <rdma/ib_verbs.h>

#define IBSOFT_PORTS 16
#define IBSOFT_GUIDS 32
#define IBSOFT_P_KEYS 128
#define IBSOFT_MTU 4096

/* It starts every frame. */
struct ibsoft_prefix {
	u32 code;
	u32 port;
	u32 length; /* of what follows */
};

enum ibsoft_code {
	/* From the simulator. */
	IBSOFT_PORT = 32, /* struct ibsoft_port */
	IBSOFT_NODE,	  /* struct ibsoft_node, once, after each port's first frame */
	IBSOFT_EVENT,	  /* an enum ib_event_type, as a u32 */
	IBSOFT_RECEIVE,	  /* struct ibsoft_datagram, a GRH's room, and the payload */
	IBSOFT_RETURN,	  /* a call's result as a u32, and perhaps a MAD */

	/* To the simulator. */
	IBSOFT_SEND = 48,  /* struct ibsoft_datagram, and the payload */
	IBSOFT_QP_READY,   /* struct ibsoft_queue_pair */
	IBSOFT_QP_STOPPED, /* the same */
	IBSOFT_ATTACH,	   /* struct ibsoft_attachment */
	IBSOFT_DETACH,	   /* the same */

	/* Calls, one at a time. Each gets an IBSOFT_RETURN. */
	IBSOFT_PROCESS_MAD = 64, /* a MAD; the result is an enum ib_mad_result */
	IBSOFT_CAPABILITIES,	 /* two u32: the bits to set, and those to clear */
	IBSOFT_DESCRIBE,	 /* a node description */
};

struct ibsoft_node {
	__be64 guid;
	__be64 system_image_guid;
	u32 vendor_id;
	u16 device_id;
	u16 ports;
	u8 description[IB_DEVICE_NODE_DESC_MAX];
};
static_assert(sizeof(struct ibsoft_node) == 88);

struct ibsoft_port {
	__be64 gid_prefix;
	u32 capabilities;
	u16 capabilities2;
	u16 lid;
	u16 sm_lid;
	u16 speed;
	u8 width;
	u8 state;
	u8 physical_state;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 max_mtu;
	u8 active_mtu;
	u8 max_vls;
	u8 padding[3];
	__be64 guids[IBSOFT_GUIDS];
	u16 p_keys[IBSOFT_P_KEYS];
};
static_assert(sizeof(struct ibsoft_port) == 544);

/* A work request with its address handle, or a completion. */
struct ibsoft_datagram {
	u32 local_qp;
	u32 remote_qp;
	u32 q_key;
	u32 flow_label;
	u16 remote_lid;
	u16 p_key_index;
	u8 sl;
	u8 path_bits;
	u8 has_grh;
	u8 gid_index;
	u8 hop_limit;
	u8 tclass;
	u8 padding[2];
	u8 remote_gid[16];
};
static_assert(sizeof(struct ibsoft_datagram) == 44);

struct ibsoft_queue_pair {
	u32 number;
	u32 q_key;
	u32 p_key_index;
};

struct ibsoft_attachment {
	u32 qp;
	u32 mlid;
	u8 mgid[16];
};

#endif
