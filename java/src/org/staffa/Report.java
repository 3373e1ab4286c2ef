package org.staffa;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Where a session runs each node, and what its last run did. */
public final class Report {
  public static final class Node {
    private final String name;
    private final String operator;
    private final String runtime;
    private final String reason;
    private final float milliseconds;

    private Node(Message message) {
      name = message.text();
      operator = message.text();
      runtime = message.text();
      reason = message.text();
      milliseconds = message.real();
    }

    public String getName() {
      return name;
    }

    public String getOperator() {
      return operator;
    }

    /** Empty for a conversion of type or layout on the host, and when no runtime takes the node. */
    public String getRuntime() {
      return runtime;
    }

    /** Why the runtimes listed before it did not take the node. Empty for the first choice. */
    public String getReason() {
      return reason;
    }

    /** Only {@link Session#profile} measures it. */
    public float getMilliseconds() {
      return milliseconds;
    }

    @Override
    public String toString() {
      return name + " (" + operator + ")" + (runtime.isEmpty() ? "" : " on " + runtime)
          + (reason.isEmpty() ? "" : ": " + reason);
    }
  }

  private final List<Node> nodes = new ArrayList<>();
  private final boolean isEmulated;
  private final long dspCalls;
  private final long dspCopiedBytes;
  private final long clippedInputs;

  Report(byte[] bytes) {
    Message message = new Message(bytes);
    for (long left = message.number(); left > 0; --left) nodes.add(new Node(message));
    isEmulated = message.flag();
    dspCalls = message.number();
    dspCopiedBytes = message.number();
    clippedInputs = message.number();
  }

  public List<Node> getNodes() {
    return Collections.unmodifiableList(nodes);
  }

  /** Whether some node runs on an emulated DSP. */
  public boolean isEmulated() {
    return isEmulated;
  }

  public long getDspCalls() {
    return dspCalls;
  }

  /** The bytes copied between the host's memory and the DSP's. */
  public long getDspCopiedBytes() {
    return dspCopiedBytes;
  }

  /** How many input values lay outside their quantised range. */
  public long getClippedInputs() {
    return clippedInputs;
  }
}
