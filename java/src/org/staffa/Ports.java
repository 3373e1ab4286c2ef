package org.staffa;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** All the ports of a model or a session. */
final class Ports {
  final List<Port> inputs;
  final List<Port> outputs;
  final List<Port> states;

  Ports(byte[] bytes) {
    Message message = new Message(bytes);
    inputs = readList(message);
    outputs = readList(message);
    states = readList(message);
  }

  int input(String name) {
    return indexOf(name, inputs, "input");
  }

  int output(String name) {
    return indexOf(name, outputs, "output");
  }

  int state(String name) {
    return indexOf(name, states, "state");
  }

  private static List<Port> readList(Message message) {
    List<Port> ports = new ArrayList<>();
    for (long left = message.number(); left > 0; --left) ports.add(new Port(message));
    return Collections.unmodifiableList(ports);
  }

  private static int indexOf(String name, List<Port> ports, String kind) {
    Objects.requireNonNull(name, "the name is null");
    for (int i = 0; i < ports.size(); ++i) {
      if (ports.get(i).getName().equals(name))
        return i;
    }
    List<String> names = new ArrayList<>();
    for (Port port : ports) names.add("'" + port.getName() + "'");
    String choices = names.isEmpty() ? "none" : String.join(", ", names);
    throw StaffaException.invalid("there is no " + kind + " '" + name + "'; the model has " + choices);
  }
}
