"""A child made by `fork`, as multiprocessing makes them, has copies of the servers' descriptors."""

from tests.testing.tools import run_python, write_script


def test_a_child_cannot_steer_the_servers_and_its_exit_spares_them(tmp_path):
    script = """
        import os, socket, sys
        import zkpy

        with zkpy.Server() as server, socket.create_connection(server.address, 30) as client:
            if not (child := os.fork()):
                for call in (server.drop_connections, server.drop_next_reply, server.stop, server.start):
                    try:
                        call()
                    except zkpy.ServerError as error:
                        print(error)
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
            assert server.data_dir.exists()
            for each in (client, socket.create_connection(server.address, 30)):
                each.sendall(b"ruok")
                assert each.recv(4) == b"imok"
    """
    assert run_python(tmp_path, write_script(tmp_path, script)).stdout.count("forked process") == 4


def test_faults_take_effect_while_a_child_lives(tmp_path):
    script = """
        import multiprocessing, socket
        import zkpy

        with zkpy.Ensemble() as ensemble, socket.create_connection(ensemble.leader.address, 5) as client:
            old = ensemble.leader  # By now it has accepted the client.
            with multiprocessing.get_context("fork").Pool(1):
                ensemble.drop_connections()
                assert client.recv(1) == b""
                ensemble.partition(old)
                assert ensemble.leader is not old
                ensemble.stop()
                assert ensemble.start().leader
    """
    run_python(tmp_path, write_script(tmp_path, script))
