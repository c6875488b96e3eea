// The execution of statements. Where a condition or a loop is a run-time one, Staging.cpp takes over.

#include <algorithm>

#include "Builder.h"
#include "Module.h"

namespace tlc::python {
namespace {

bool mentions(const Node& expression, const Node& target) {
  bool found = false;
  if (target.is(Syntax::Name))
    walk(expression, [&](const Node& node) { return !(found |= node.is(Syntax::Name) && node.text == target.text); });
  return found;
}

/// Evaluates the right side of an assignment, letting what it allocates take the target's name.
Value evaluateFor(Interpreter& in, const Node& target, const Node& value) {
  auto isStarred = [](const Node* item) { return item->is(Syntax::Starred); };
  if (target.is(Syntax::Tuple) && value.is(Syntax::Tuple) && target.children.size() == value.children.size() &&
      std::ranges::none_of(value.children, isStarred)) {
    Values items;
    for (size_t i = 0; i < value.children.size(); ++i) items.push_back(evaluateFor(in, target[i], value[i]));
    return in.tuple(std::move(items));
  }
  Restore hint(in.nameHint, target.text);
  return in.evaluate(value);
}

void assignment(Interpreter& in, const Node& node) {
  Value value = evaluateFor(in, node[1], node[0]);
  in.moveTo(node);
  if (!in.frame->staged) {
    for (size_t i = 1; i < node.children.size(); ++i) in.assign(node[i], value);
    return;
  }
  if (node.children.size() > 2) value = snapshot(in, value, node[1].text);
  for (size_t i = 1; i < node.children.size(); ++i) assignStaged(in, node[i], value, mentions(node[0], node[i]));
}

void update(Interpreter& in, const Node& node) {
  const Node& target = node[0];
  bool named = target.is(Syntax::Name), indexed = target.is(Syntax::Subscript);
  Value object = named ? Value() : in.evaluate(target[0]);
  Value index = indexed ? in.evaluate(target[1]) : Value();
  in.moveTo(node);
  Value old = named ? in.evaluate(target) : indexed ? getItem(in, object, index) : in.attribute(object, target.text);
  Value operand = in.evaluate(node[1]), value = old;
  in.moveTo(node);
  if (auto* list = old.as<Sequence>(); list && list->isList() && node.text == "+") {
    for (const Value& item : itemsOf(in, operand)) list->items.push_back(item);
  } else {
    value = binary(in, node.text, old, operand);
  }
  if (indexed) return setItem(in, object, index, value);
  if (!named) return in.setAttribute(object, target.text, value);
  return in.frame->staged ? assignStaged(in, target, value, true) : in.define(target.text, value);
}

void annotation(Interpreter& in, const Node& node) {
  const Node& target = node[0];
  if (in.frame->defining && target.is(Syntax::Name))
    setItem(in, in.lookUp("__annotations__"), in.string(target.text), {});
  if (node.optional(2)) {
    Value value = evaluateFor(in, target, node[2]);
    in.moveTo(node);
    in.assign(target, value);
  } else if (in.frame->staged && in.builder->annotate && target.is(Syntax::Name)) {
    in.builder->annotate(target.text, node[1]);
  }
}

/// Runs one turn of a compile-time loop, and says whether there should be another.
bool turn(Interpreter& in, const Node& body, Flow& result) {
  Restore loop(in.frame->loop, Frame::Loop::CompileTime);
  Restore depth(in.frame->depthAtLoop, in.frame->runTimeDepth);
  result = in.execute(body);
  if (result == Flow::Continue) result = Flow::Next;
  return result == Flow::Next;
}

Flow finishLoop(Interpreter& in, const Node* otherwise, Flow result) {
  if (result == Flow::Next && otherwise) return in.execute(*otherwise);
  return result == Flow::Break ? Flow::Next : result;
}

void refuseLoopElse(Interpreter& in, const Node* otherwise) {
  if (otherwise) in.error("loop-else", "a run-time loop cannot have an 'else' block");
}

Flow forLoop(Interpreter& in, const Node& node) {
  Value iterable = in.evaluate(node[1]);
  in.moveTo(node);
  if (auto* range = iterable.as<IntRange>(); range && in.frame->staged && in.builder->launch)
    iterable = serialLoop(in, range->start, range->stop, range->step);
  if (auto* loop = iterable.as<Construct>(); loop && loop->kind == Construct::Kind::Loop) {
    refuseLoopElse(in, node.optional(3));
    return executeConstruct(in, *loop, &node[0], [&] { return in.execute(node[2]); });
  }
  Flow result = Flow::Next;
  iterate(in, iterable, [&](const Value& item) {
    in.moveTo(node);
    bindIndices(in, node[0], item);
    return turn(in, node[2], result);
  });
  return finishLoop(in, node.optional(3), result);
}

Flow whileLoop(Interpreter& in, const Node& node) {
  if (in.frame->staged && in.builder->launch) {
    refuseLoopElse(in, node.optional(2));
    executeRunTimeWhile(in, node);
    return Flow::Next;
  }
  Flow result = Flow::Next;
  while (truth(in, in.evaluate(node[0])) && turn(in, node[1], result)) {
  }
  return finishLoop(in, node.optional(2), result);
}

Flow jump(Interpreter& in, const Node& node) {
  bool breaks = node.is(Syntax::Break);
  const char* word = breaks ? "break" : "continue";
  if (in.frame->loop == Frame::Loop::None && !in.frame->staged)
    in.error("syntax", fmt::format("'{}' is outside any loop", word));
  if (in.frame->loop != Frame::Loop::CompileTime) {
    emitJump(in, breaks ? JumpKind::Break : JumpKind::Continue);
    return Flow::Jumped;
  }
  if (in.frame->runTimeDepth > in.frame->depthAtLoop)
    in.error("run-time-jump", fmt::format("this loop is unrolled at compile time, so '{}' cannot depend on a run-time "
                                          "condition; loop over T.serial instead",
                                          word));
  return breaks ? Flow::Break : Flow::Continue;
}

Flow ifStatement(Interpreter& in, const Node& node) {
  Value condition = in.evaluate(node[0]);
  in.moveTo(node);
  if (in.frame->staged && isRunTime(condition) && !toCondition(in, condition).is(Op::Const))
    return executeRunTimeIf(in, node, condition);
  if (Expr test = isRunTime(condition) ? toCondition(in, condition) : Expr();
      node[0].is(Syntax::Compare) && (test.is(Op::Eq) || test.is(Op::Ne))) {
    in.diagnostics.warn(in.loc, "identity",
                        "in a plain function this asks whether the two sides are the same expression, not whether "
                        "their run-time values are equal; make the function a T.macro");
    condition = (test.arg(0) == test.arg(1)) == test.is(Op::Eq);
  }
  const Node* arm = node.optional(truth(in, condition) ? 1 : 2);
  return arm ? in.execute(*arm) : Flow::Next;
}

Flow with(Interpreter& in, const Node& node, size_t index) {
  if (index == node.children.size()) return in.execute(node[0]);
  Interpreter::Depth depth(in);
  const Node& item = node[index];
  Value context = in.evaluate(item[0]);
  in.moveTo(item);
  auto rest = [&] { return with(in, node, index + 1); };
  if (auto* construct = context.as<Construct>()) return executeConstruct(in, *construct, item.optional(1), rest);
  auto value = context.as<Inert>() ? context : in.callSpecial(context, "__enter__");
  if (!value) in.expected("a context for 'with'", context);
  if (item.optional(1)) in.assign(item[1], *value);
  Flow result = rest();
  in.callSpecial(context, "__exit__", Values(3));
  return result;
}

Flow guarded(Interpreter& in, const Node& node) {
  std::optional<Raised> caught;
  Flow result = Flow::Next;
  try {
    Restore tries(in.frame->tries, in.frame->tries + (node.children.size() > 3));
    result = in.execute(node[0]);
  } catch (const Raised& raised) {
    caught = raised;
  }
  if (!caught) return result == Flow::Next && node.optional(1) ? in.execute(node[1]) : result;
  if (caught->exception.isNone())
    caught->exception = in.call(in.libraryValue("builtins", caught->type), Values{in.string(caught->what())});
  for (size_t i = 3; i < node.children.size(); ++i) {
    const Node& handler = node[i];
    if (handler.optional(0) && !isInstance(in, caught->exception, in.evaluate(handler[0]))) continue;
    if (!handler.text.empty()) in.define(handler.text, caught->exception);
    Restore handling(in.frame->handling, &*caught);
    return in.execute(handler[1]);
  }
  throw Raised(*caught);
}

Flow tryStatement(Interpreter& in, const Node& node) {
  if (!node.optional(2)) return guarded(in, node);
  Flow result = Flow::Next;
  try {
    result = guarded(in, node);
  } catch (const Raised&) {
    if (result = in.execute(node[2]); result == Flow::Next) throw;
    return result;
  }
  Flow last = in.execute(node[2]);
  return last == Flow::Next ? result : last;
}

[[noreturn]] void raiseStatement(Interpreter& in, const Node& node) {
  if (!node.optional(0)) {
    if (in.frame->handling) throw Raised(*in.frame->handling);
    in.raise("RuntimeError", "there is no exception to raise again");
  }
  Value exception = in.evaluate(node[0]);
  in.moveTo(node);
  in.raise(exception.as<Class>() ? in.call(exception, Values{}) : exception);
}

void assertion(Interpreter& in, const Node& node) {
  Value condition = in.evaluate(node[0]);
  bool runTime = isRunTime(condition) && !toCondition(in, condition).is(Op::Const);
  if (!runTime && truth(in, condition)) return;
  std::string message = node.optional(1) ? str(in, in.evaluate(node[1])) : "";
  in.moveTo(node);
  if (runTime) return assertAtRunTime(in, toCondition(in, condition), message);
  in.raise("AssertionError", message.empty() ? "assertion failed" : "assertion failed: " + message);
}

void remove(Interpreter& in, const Node& target) {
  if (target.is(Syntax::Name)) {
    in.frame->names->variables.erase(target.text);
  } else if (target.is(Syntax::Subscript)) {
    Value object = in.evaluate(target[0]);
    deleteItem(in, object, in.evaluate(target[1]));
  } else if (target.is(Syntax::Attribute)) {
    if (auto* instance = in.evaluate(target[0]).as<Instance>()) instance->fields.erase(target.text);
  } else {
    for (const Node* item : target.children) remove(in, *item);
  }
}

Flow match(Interpreter& in, const Node& node) {
  Value subject = in.evaluate(node[0]);
  if (isRunTime(subject)) in.expected("a compile-time value to match", subject);
  for (size_t i = 1; i < node.children.size(); ++i) {
    const Node& arm = node[i];
    if (matches(in, arm[0], subject) && (!arm.optional(1) || truth(in, in.evaluate(arm[1])))) return in.execute(arm[2]);
  }
  return Flow::Next;
}

Flow returnStatement(Interpreter& in, const Node& node) {
  if (!in.frame->function) in.error("syntax", "'return' is outside any function");
  if (in.frame->runTimeDepth > 0)
    in.error("run-time-jump",
             "'return' acts at compile time, so it cannot stand under a run-time 'if' or loop; "
             "T.thread_return() ends a thread");
  in.frame->result = node.optional(0) ? in.evaluate(node[0]) : Value();
  in.frame->returnLoc = node.loc;
  return Flow::Return;
}

Flow block(Interpreter& in, const Node& node) {
  for (size_t i = 0; i < node.children.size(); ++i) {
    Flow flow = in.execute(node[i]);
    if (flow == Flow::Jumped && node[i].children.empty() && i + 1 < node.children.size())
      in.diagnostics.warn(node[i + 1].loc, "dead-code",
                          "this statement follows a 'break' or 'continue', and never runs");
    if (flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

void simpleStatement(Interpreter& in, const Node& node) {
  switch (node.kind) {
    case Syntax::Expression: {
      if (node[0].is(Syntax::String)) return;
      Restore hint(in.nameHint, std::string());
      if (auto* construct = in.evaluate(node[0]).as<Construct>(); construct && !construct->value)
        in.error("unused-construct", "this does nothing by itself: it belongs in a 'with' or 'for' statement");
      return;
    }
    case Syntax::Assign: return assignment(in, node);
    case Syntax::Update: return update(in, node);
    case Syntax::Annotate: return annotation(in, node);
    case Syntax::Delete: return remove(in, node[0]);
    case Syntax::Raise: raiseStatement(in, node);
    case Syntax::Assert: return assertion(in, node);
    case Syntax::Import:
    case Syntax::ImportFrom: return executeImport(in, node);
    case Syntax::Global:
    case Syntax::Nonlocal:
      for (const Node* name : node.children)
        (node.is(Syntax::Global) ? in.frame->globals : in.frame->nonlocals).insert(name->text);
      return;
    case Syntax::Def: return in.define(node.text, in.decorate(node[0], in.makeFunction(node)));
    case Syntax::Class: return in.define(node.text, in.decorate(node[0], defineClass(in, node)));
    case Syntax::Async: return in.define(node[0].text, in.make<Unavailable>(node[0].text, "it is an 'async' function"));
    case Syntax::TypeAlias: return in.define(node[0].text, in.make<Inert>(node[0].text));
    default: return;
  }
}

}  // namespace

Flow Interpreter::execute(const Node& node) {
  moveTo(node);
  Depth depth(*this);
  switch (node.kind) {
    case Syntax::Block: return block(*this, node);
    case Syntax::Return: return returnStatement(*this, node);
    case Syntax::Break:
    case Syntax::Continue: return jump(*this, node);
    case Syntax::If: return ifStatement(*this, node);
    case Syntax::While: return whileLoop(*this, node);
    case Syntax::For: return forLoop(*this, node);
    case Syntax::With: return with(*this, node, 1);
    case Syntax::Try: return tryStatement(*this, node);
    case Syntax::Match: return match(*this, node);
    default: simpleStatement(*this, node); return Flow::Next;
  }
}

void Interpreter::define(const std::string& name, const Value& value) {
  if (frame->globals.contains(name)) return frame->module->setGlobal(name, value);
  Variable* outer = frame->nonlocals.contains(name) ? frame->names->find(name) : nullptr;
  (outer ? *outer : frame->names->variables[name]) = {value, loc};
  if (frame->defining && frame->names == frame->locals) frame->defining->members->setItem(*this, string(name), value);
}

void unpack(Interpreter& in, const Node& target, const Value& value,
            FunctionRef<void(const Node&, const Value&)> bind) {
  if (!target.is(Syntax::Tuple) && !target.is(Syntax::List)) return bind(target, value);
  Values items = value.as<Scalar>() && target.children.size() == 1 ? Values{value} : itemsOf(in, value);
  auto star = std::ranges::find_if(target.children, [](const Node* item) { return item->is(Syntax::Starred); });
  size_t count = target.children.size();
  if (star != target.children.end() && items.size() + 1 >= count) {
    auto first = items.begin() + (star - target.children.begin()), last = first + (items.size() + 1 - count);
    Value rest = in.list(Values(first, last));
    items.insert(items.erase(first, last), rest);
  }
  if (items.size() != count)
    in.raise("ValueError", fmt::format("there are {} names to assign, but {} values", count, items.size()));
  for (size_t i = 0; i < count; ++i)
    unpack(in, target[i].is(Syntax::Starred) ? target[i][0] : target[i], items[i], bind);
}

void Interpreter::assign(const Node& target, const Value& value) {
  if (frame->staged && frame->names == frame->locals) return assignStaged(*this, target, value, false);
  unpack(*this, target, value, [&](const Node& each, const Value& item) { assignPlain(each, item); });
}

void Interpreter::assignPlain(const Node& target, const Value& value) {
  if (target.is(Syntax::Name)) return define(target.text, value);
  if (target.is(Syntax::Starred)) error("syntax", "a starred target belongs in a tuple or list");
  Value object = evaluate(target[0]);
  Value index = target.is(Syntax::Subscript) ? evaluate(target[1]) : Value();
  moveTo(target);
  return target.is(Syntax::Subscript) ? setItem(*this, object, index, value) : setAttribute(object, target.text, value);
}

}  // namespace tlc::python
