"""Links between servers, as `zkpy.runtime.links` keeps them.

A link has two ordered channels that are unordered relative to each other. Like TCP, a channel loses nothing:
what is sent into a partition waits there, and so does the news that the other end has closed.
"""

from collections import deque

from msgspec import msgpack

from zkpy.zab.messages import CONTROL, DATA, Message

CHANNELS = (CONTROL, DATA)

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(list[Message]).decode
_OPEN, _CLOSE = object(), object()


class End:
    """One process's end of a link."""

    def __init__(self, network, process, peer_id):
        self.process, self.peer_id = process, peer_id
        self.other = None
        self.closed = False
        self._network = network
        self._routes = [(peer_id, process.id, channel) for channel in CHANNELS]
        self._incoming = deque(), deque()
        self._arrival_s = [0.0, 0.0]

    def send(self, messages):
        if len(messages) == 1:
            self.other.post(messages[0].channel, _encode(messages))
            return
        for channel in CHANNELS:
            if chosen := [message for message in messages if message.channel == channel]:
                self.other.post(channel, _encode(chosen))

    def close(self):
        self.closed = True
        for channel in CHANNELS:
            self.other.post(channel, _CLOSE)

    def post(self, channel, item):
        if self.closed:
            return
        network = self._network
        timeline = network.timeline
        latency_s = network.delays_s.get(self._routes[channel], network.latency_s)
        arrival_s = timeline.now_s + latency_s * (0.2 + timeline.random.random())
        if arrival_s > self._arrival_s[channel]:
            self._arrival_s[channel] = arrival_s
        timeline.at(self._arrival_s[channel], self._arrive, channel, item)

    def _arrive(self, channel, item):
        network, waiting = self._network, self._incoming[channel]
        if waiting or self._routes[channel] in network.blocked:
            waiting.append(item)
            network.stalled[self] = None
        else:
            self.process.step(self._read, item)

    @property
    def waiting_bytes(self):
        return sum(len(item) for waiting in self._incoming for item in waiting if type(item) is bytes)

    def resume(self):
        for channel, waiting in enumerate(self._incoming):
            while waiting and self._routes[channel] not in self._network.blocked:
                self.process.step(self._read, waiting.popleft())
        if any(self._incoming):
            self._network.stalled[self] = None

    def _read(self, item):
        if self.closed:
            return
        if item is _OPEN:
            self.process.open_link(self)
        elif item is _CLOSE:
            self.process.end_link(self)
        else:
            receive, watcher = self.process.peer.receive, self._network.watcher
            for message in _decode(item):
                if watcher:
                    watcher(self.peer_id, self.process.id, message)
                receive(self.peer_id, message)


class Network:
    def __init__(self, timeline, servers, latency_s):
        self.timeline = timeline
        self.latency_s = latency_s
        self.blocked = set()  # Routes: the sender's id, the receiver's id and the channel.
        self.delays_s = {}  # By route.
        self.stalled = {}
        self.watcher = None  # Called with the sender's id, the receiver's id and each message that is read.
        self._servers = servers
        self._dial_due = False

    def block(self, routes):
        self.blocked.update(routes)

    def unblock(self, routes):
        self.blocked.difference_update(routes)
        stalled, self.stalled = self.stalled, {}
        for end in stalled:
            self.timeline.after(self.latency_s * self.timeline.random.random(), end.resume)
        self.redial()

    def heal(self):
        self.delays_s.clear()
        self.unblock(list(self.blocked))

    def redial(self):
        """Call whenever a link may have become possible. It stands in for the shell's retries."""
        if not self._dial_due:
            self._dial_due = True
            self.timeline.after(self.timeline.spread(self.latency_s, 0.05), self._dial)

    def _dial(self):
        self._dial_due = False
        ready = [server.process for server in self._servers.values() if server.answers]
        for caller in ready:
            for called in ready:
                if (
                    called.id < caller.id
                    and called.id not in caller.links
                    and called.id in caller.peer.roster.contacts
                    and caller.id in called.peer.roster.contacts
                    and self.blocked.isdisjoint(both_ways([caller.id], [called.id]))
                ):
                    near, far = End(self, caller, called.id), End(self, called, caller.id)
                    near.other, far.other = far, near
                    far.post(CONTROL, _OPEN)
                    caller.step(caller.open_link, near)


def one_way(senders, receivers, channels=CHANNELS):
    return [(a, b, channel) for a in senders for b in receivers if a != b for channel in channels]


def both_ways(these, those, channels=CHANNELS):
    return one_way(these, those, channels) + one_way(those, these, channels)
