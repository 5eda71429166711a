import path from 'node:path';
import ts from 'typescript';

/**
 * The names that built declaration files give their users, as a line for each export and for each object within one.
 * `files` has each entry's file under its name.
 */
export function declaredNames(files: Record<string, string>, dist: string): string[] {
  const options = { strict: true, module: ts.ModuleKind.Node20, types: ['node'] };
  const program = ts.createProgram(Object.values(files), options);
  const checker = program.getTypeChecker();
  const lines = new Map<string, Set<string>>();
  const add = (place, names) => lines.set(place, new Set([...(lines.get(place) ?? []), ...names]));

  const isPublic = ({ declarations: [first] = [] }) =>
    first?.getSourceFile().fileName.startsWith(dist + path.sep) &&
    !(ts.getCombinedModifierFlags(first) & ts.ModifierFlags.Private);
  // The names of symbols, such as `__@asyncDispose@12`, end in a number that changes.
  const nameOf = (symbol) => symbol.name.replace(/^__@(\w+)@\d+$/, '[$1]');

  const exported = Object.entries(files).flatMap(([entry, file]) => {
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    add(entry, symbols.map(nameOf));
    return symbols.flatMap((symbol) => {
      const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      const types = [];
      if (target.flags & ts.SymbolFlags.Type) types.push(checker.getDeclaredTypeOfSymbol(target));
      if (target.flags & ts.SymbolFlags.Value) types.push(checker.getTypeOfSymbol(target));
      // What a workflow is given is a stored format, which the recorded histories pin.
      return entry.endsWith('/workflows') ? [] : types.map((type) => [symbol.name, type]);
    });
  });

  /** A type is listed once: under its own name if it has one, or else at the first place that has it. */
  const listed = new Set(exported.map(([, type]) => type));
  function visit(place, given) {
    const type = checker.getNonNullableType(given);
    if (listed.has(type)) return;
    if (type.flags & ts.TypeFlags.Object) listed.add(type);
    list(place, type);
  }
  function list(place, type) {
    if (type.isStringLiteral()) add(place, [`'${type.value}'`]);
    if (type.isUnion()) for (const member of type.types) visit(place, member);
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return;
    const inner = [type.getNumberIndexType(), type.getStringIndexType(), checker.getAwaitedType(type)];
    for (const item of inner) if (item && item !== type) visit(place, item);
    for (const signature of type.getCallSignatures()) {
      for (const [index, parameter] of signature.parameters.entries())
        visit(`${place}(${index + 1})`, checker.getTypeOfSymbol(parameter));
      visit(`${place}()`, signature.getReturnType());
    }
    for (const property of type.getProperties().filter(isPublic)) {
      add(place, [nameOf(property)]);
      // Wherever it appears, it has the fields of `WorkspaceSpec`.
      if (property.name === 'spec') continue;
      visit(`${place}.${nameOf(property)}`, checker.getTypeOfSymbol(property));
    }
  }
  for (const [name, type] of exported) list(name, type);
  return [...lines].map(([place, names]) => `${place}: ${[...names].sort().join(' ')}`).sort();
}
