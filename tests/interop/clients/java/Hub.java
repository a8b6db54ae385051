import com.google.protobuf.ByteString;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hedwig.client.HedwigClient;
import org.apache.hedwig.client.conf.ClientConfiguration;
import org.apache.hedwig.protocol.PubSubProtocol.Message;
import org.apache.hedwig.protocol.PubSubProtocol.OperationType;
import org.apache.hedwig.protocol.PubSubProtocol.SubscribeRequest.CreateOrAttach;
import org.apache.hedwig.protocol.PubSubProtocol.SubscriptionOptions;
import org.apache.hedwig.server.common.ServerConfiguration;
import org.apache.hedwig.server.handlers.Handler;
import org.apache.hedwig.server.handlers.SubscriptionChannelManager;
import org.apache.hedwig.server.netty.PubSubServer;
import org.apache.hedwig.server.ssl.SslServerContextFactory;
import org.jboss.netty.channel.ChannelHandlerContext;
import org.jboss.netty.channel.ChannelPipeline;
import org.jboss.netty.channel.ChannelStateEvent;
import org.jboss.netty.channel.Channels;
import org.jboss.netty.channel.SimpleChannelDownstreamHandler;
import org.jboss.netty.channel.socket.ServerSocketChannel;
import org.jboss.netty.channel.socket.nio.NioServerSocketChannelFactory;

/** A Hedwig hub and a client of it. Arguments: HOSTS PORT. Obeys `publish TEXT`, `subscribe` and `listen`. */
public final class Hub extends PubSubServer {
    private static final ByteString TOPIC = ByteString.copyFromUtf8("news");
    private static final ByteString SUBSCRIBER = ByteString.copyFromUtf8("reader");

    private Hub(ServerConfiguration configuration) throws Exception {
        super(configuration);
    }

    public static void main(String[] args) {
        Console.run(() -> {
            ServerConfiguration server = new ServerConfiguration();
            Map.of("zk_host", args[0], "zk_timeout", Console.SHORT_SESSION_MS, "server_port", args[1],
                    "bk_ensemble_size", 1, "bk_write_quorum_size", 1, "bk_ack_quorum_size", 1)
                    .forEach(server.getConf()::setProperty);
            new Hub(server).start();
            ClientConfiguration client = new ClientConfiguration();
            client.getConf().setProperty("default_server_host", "127.0.0.1:" + args[1]);
            serve(new HedwigClient(client));
        });
    }

    private static void serve(HedwigClient client) throws Exception {
        SubscriptionOptions options =
                SubscriptionOptions.newBuilder().setCreateOrAttach(CreateOrAttach.CREATE_OR_ATTACH).build();
        Console.obey(words -> {
            switch (words[0]) {
                case "publish" -> {
                    Message message = Message.newBuilder().setBody(ByteString.copyFromUtf8(words[1])).build();
                    client.getPublisher().publish(TOPIC, message);
                    Console.say("published " + words[1]);
                }
                case "subscribe" -> client.getSubscriber().subscribe(TOPIC, SUBSCRIBER, options);
                case "listen" -> client.getSubscriber().startDelivery(TOPIC, SUBSCRIBER, (t, s, message, done, x) -> {
                    Console.say("received " + message.getBody().toStringUtf8());
                    done.operationFinished(x, null);
                });
                default -> throw new IllegalArgumentException(words[0]);
            }
        });
    }

    /** A hub has no setting for its address and would listen on all, so its socket factory is replaced. */
    @Override
    protected void initializeNetty(
            SslServerContextFactory ssl, Map<OperationType, Handler> handlers, SubscriptionChannelManager channels) {
        Console.orExit(() -> {
            Field factory = PubSubServer.class.getDeclaredField("serverChannelFactory");
            factory.setAccessible(true);
            factory.set(this, new LoopbackSockets());
        });
        super.initializeNetty(ssl, handlers, channels);
    }

    private static final class LoopbackSockets extends NioServerSocketChannelFactory {
        @Override
        public ServerSocketChannel newChannel(ChannelPipeline pipeline) {
            pipeline.addFirst("loopback", new SimpleChannelDownstreamHandler() {
                @Override
                public void bindRequested(ChannelHandlerContext context, ChannelStateEvent event) {
                    int port = ((InetSocketAddress) event.getValue()).getPort();
                    Channels.bind(context, event.getFuture(), new InetSocketAddress("127.0.0.1", port));
                }
            });
            return super.newChannel(pipeline);
        }
    }
}
