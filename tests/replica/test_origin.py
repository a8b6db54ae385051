from tests.fuzz.client_frames import attached, frames, pieces
from tests.fuzz.rig import Rig
from tests.harness import protocol
from zkpy.replica.connections import UNSENT_BYTES_MAX


def test_replies_that_have_left_count_against_no_bound_however_long_the_turn():
    rig = Rig()
    rig.replica.start()
    rig.settle()
    replica, lane, connection = rig.replica, rig.peer.log_lane, attached(rig)
    rig.feed(connection, frames(pieces([protocol.create("/a", bytes(15_000))]))[0])
    requests = b"".join(frames(pieces([protocol.set_data("/", b""), *[protocol.get_data("/a")] * 900])))
    sent_bytes = 0
    while sent_bytes < 2 * UNSENT_BYTES_MAX:
        replica.requests.receive(connection, requests)
        replica.flush(new_turn=False)
        assert lane.take()
        rig.peer.on_disk_done(lane, None, False)
        assert len(connection.out) == 901
        sent_bytes += sum(map(len, connection.out))
        replica.on_sent(connection, 0)


def test_a_resent_write_touches_its_session_again():
    rig = Rig()
    rig.replica.start()
    rig.settle()
    replica, writer, idle = rig.replica, attached(rig), attached(rig)
    replica.requests.receive(writer, frames(pieces([protocol.create("/a")]))[0])
    assert replica.take_touched() == {writer.session_id, idle.session_id}  # A report, which is lost.
    replica.origin.on_new_leader()
    assert replica.take_touched() == {writer.session_id}
