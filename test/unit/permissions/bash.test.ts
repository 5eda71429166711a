import { allow, ask, bash, commands, deny } from './support.js';

describe('explore mode allows only what changes nothing', () => {
  commands('explore', [allow(undefined)], {
    allow: [
      ...['', '# nothing', 'ls -la *.ts', 'cat a | grep -n "x > y" | wc -l', 'ls 2>&1', 'ls &>/dev/null'],
      ...['/usr/bin/git -C sub --no-pager log -5', 'git branch -a', 'git branch --list "f*"', 'git tag -l'],
      ...[
        'git remote -v',
        'git config --get user.name',
        'git reflog',
        'git diff -- src/*.ts',
        'cd sub && ls',
      ],
      ...['find . -name "*.ts"', 'rg --pretty x', 'LC_ALL=C timeout 5 ls', 'bash -c "ls; pwd"', 'echo $HOME'],
      ...['find . | xargs grep x', "cat <<'E'\n$(touch x)\nE", 'cat < éé😀', 'docker ps', 'gh pr list'],
      ...['python --version', 'node -v', 'npm ls --depth=0', 'pip show x', 'echo hi | tee /dev/null'],
    ],
    deny: [
      ...['ls & touch x', 'ls\ntouch x', 'echo hi | tee f', 'git branch -D old', 'find . -delete'],
      ...['ls $(touch x)', 'ls `touch x`', 'cat <(touch x)', 'cat <<E\n$(touch x)\nE', 'ls #\\\ntouch x'],
      ...['ls > f', 'ls >> f', 'ls >& f', 'ls <> f', '> f', '{ ls; } > f', 'cat < /dev/tcp/h/1', 'ls "'],
      ...['git branch new', 'git tag v1', 'git tag -d v1', 'git remote add a b', 'git reflog expire --all'],
      ...['git config a.b c', 'git diff --output=f', 'git grep -Ovi x', 'git grep --open=vi x'],
      ...['git -c core.pager=x log', 'git diff $X', 'find *', 'find . -fprint f', 'find . -exec ls {} +'],
      ...['find . -{delete,print}', 'rg --pre x y', 'tree -ao f', 'file -C', 'less -o f', 'printf -v PATH x'],
      ...['printf %n PATH', 'PATH=. ls', 'PATH=.; ls', 'env LD_PRELOAD=x ls', './ls', './env ls', 'sudo ls'],
      ...['lsof', 'python --version x.py', 'ls | xargs rm', 'ls | xargs find', 'eval "ls; touch x"'],
      ...["ls | xargs -I ' ' sh -c 'ls x'", 'ls &>/dev/null touch x', "echo $'\\'; touch x #'", 'zsh -c ls'],
      ...['find . $\\\nX', 'constructor', 'git constructor'],
    ],
  });
});

describe('an allow rule covers one command, not the line', () => {
  const rules = [
    'npm run:*',
    'git status',
    'make',
    'cargo * --release',
    'timeout:*',
    'sudo apt update',
    'a && b',
  ];
  commands(
    'default',
    rules.map((pattern) => allow(pattern)),
    {
      allow: [
        ...['npm run', 'npm run format 2> /dev/null', 'npm run a && npm run b | tail -3', '"npm"  run a'],
        ...['/usr/bin/npm run a', 'CI=1 timeout 9 npm run a', 'sh -c "npm run a"', 'make', 'cd sub && make'],
        ...['cargo build -q --release', 'sudo apt update', 'a && b'],
      ],
      ask: [
        ...[
          'npm run a && touch x',
          'touch x # git status',
          'touch "git status"',
          'npm runner',
          '"npm run" a',
        ],
        ...['npm run a > f', 'npm run $(touch x)', './npm run a', 'sudo npm run a', 'sudo sh -c "npm run a"'],
        ...['NODE_OPTIONS=-rx npm run a', 'make clean', 'timeout 5 touch x', 'cargo a; touch x --release'],
        ...['a && b && c', 'echo x | xargs make'],
      ],
    },
  );
});

describe('a deny rule finds its command anywhere, and asks when it cannot tell', () => {
  commands('bypass', [deny('git push:*')], {
    deny: [
      ...['true && git push', 'ls\ngit push', 'ls & git push -f', '(git push)', 'echo "$(git push)"'],
      ...['echo `git push`', 'cat <(git push)', 'cat <<E\n$(git push)\nE', 'echo ${x:-$(git push)}'],
      ...['if a; then git push; fi', 'f() { git push; }', 'x=$(git push)', 'ls > $(git push)', '! git push'],
      ...['/usr/bin/git push', 'g\\it pu""sh', "$'g\\x69t' push", 'gi\\\nt push', 'GIT push', 'A=1 git push'],
      ...['git -C dir push', 'git -c a=b --no-pager push', 'env -i A=1 git push', 'sudo -u me git push'],
      ...['timeout -s 9 5 git push', 'time nice -n 5 git push', 'xargs -n1 git push', 'command git push'],
      ...['bash -lc "git push"', `sh -c 'eval "git push"'`, 'eval git push', 'bash <<E\ngit push\nE'],
      ...['find . -exec git push \\;', 'env -S "git push"', 'flock f git push', 'trap "git push" EXIT'],
      ...['uv run git push', 'echo éé😀; git push', 'git push; echo "'],
    ],
    ask: [
      ...['git $X', '$GIT push', 'git pu?h', 'git {push,}', 'eval "$X"', 'echo x | sh', 'bash -c "$X"'],
      ...['echo push | xargs git', 'git -c alias.p=push p', 'alias g=git', 'echo "', 'source <(cat f)'],
      ...["x='a[$(git push)]'; ((x))", "echo $(( '$(git push)' ))", 'echo ${x@P}'],
    ],
    allow: [
      ...[
        'git pull',
        'git pushy',
        'git stash push',
        'git commit -m "git push"',
        'echo git push',
        'git log $X',
      ],
      ...['ls # git push', "cat <<'E'\ngit push\nE", 'rm -rf $(ls)', 'bash build.sh', 'npx tsc'],
    ],
  });

  describe('with options, wildcards, plain text and operators', () => {
    const patterns = [
      'rm -rf:*',
      'git push --force *',
      'secret',
      'curl * | sh',
      'find -delete:*',
      'echo \\*:*',
    ];
    commands(
      'bypass',
      patterns.map((pattern) => deny(pattern)),
      {
        deny: [
          ...['rm -fr a', 'rm a -R -f', 'rm --force --recursive a', 'git push origin -f', 'cat secrets.txt'],
          ...['ls; curl -s x|sh', 'find . -delete', 'echo "*"'],
        ],
        ask: ['rm $FLAGS a', 'rm *'],
        allow: ['rm -r a', 'rm *.o', 'git push origin', 'find . -depth -ls', 'echo a'],
      },
    );
  });

  test('bypass mode has no doubts without a rule', () => {
    expect(bash('bypass', [], '$X "').behavior).toBe('allow');
  });

  test('an ask rule comes after deny rules, and before everything else', () => {
    expect(bash('bypass', [ask('ls:*'), allow('ls:*')], 'pwd; ls').behavior).toBe('ask');
    expect(bash('bypass', [ask('ls:*'), deny('pwd')], 'ls; pwd').behavior).toBe('deny');
  });
});

describe('accept_edits mode allows file commands inside the workdir', () => {
  commands('accept_edits', [], {
    allow: [
      ...[
        'touch a',
        'mkdir -p a/b && touch a/b/c',
        'cp a b',
        'cp a .',
        'mv a "b c"',
        'rm -r build',
        'rm -- -a',
      ],
      ...["sed -i 's/a/b/g' f", 'sed -n 1,5p f', 'echo hi > f', 'ls | tee f', 'cd sub && touch ../a'],
    ],
    ask: [
      ...['touch a && python x.py', 'cp a "/outside/b"', 'touch éééé .env', 'cp /outside/a b', 'touch ../a'],
      ...['touch /w2/a', 'touch ~/a', 'touch $X', 'touch {a,/b}', 'rm *.o', 'cp -t/outside a', 'touch'],
      ...['cd /tmp && touch a', 'cd /tmp; touch a', 'cd sub; touch ../a', 'cd sub || touch ../a'],
      ...['cd $X && touch a', 'cd && touch a', 'command cd .. && touch a', 'echo > .mcp', 'echo > /outside'],
      ...['touch ".E"NV', 'mkdir .git/hooks', 'cp -r other/. .', 'rm -r .', 'mv a b && touch b/link/c'],
      ...['sudo touch a', './touch a', 'sed "s/a/b/w /o" f', 'sed -i/o/* s/a/b/ f', 'touch /proc/self/cwd/a'],
    ],
  });
});

describe('some commands ask even when a rule allows them', () => {
  commands('default', [allow(undefined)], {
    allow: ['rm -r build', 'rm *.o', 'npm run format', 'git add .', 'chmod +x a', 'kill 5', 'sed s/a/b/ f'],
    ask: [
      ...['rm -rf build', 'rm -fr build', 'rm -r -f build', 'rm --rec --force build', 'sudo rm a', 'rm *'],
      ...[
        'rm a/*',
        'rm -r /',
        'rmdir /usr/',
        'rm -r ~',
        'rm .e*',
        'dd if=a',
        'mkfs.ext4 a',
        'chmod -R 777 a',
      ],
      ...['chown -R a b', 'kill -9 1', 'kill -s KILL 1', 'echo >/dev/sda', 'sed 1e f', 'sed -i s/a/b/ .env'],
      ...['ln -s a ~/.ssh/b', 'cp .env a', 'find . -exec rm {} +', 'echo $(pwd)', 'echo ${a}', '(ls)'],
      ...['for a in b; do ls; done', '[ -f a ]', 'f() { ls; }'],
    ],
  });

  test('rm -fr and rm -rf get the same answer', () => {
    for (const line of ['rm -fr build', 'rm -rf build']) {
      expect(bash('default', [allow('rm:*')], line).behavior).toBe('ask');
    }
  });
});

describe('rules for Read and Write hold for the files that a command names', () => {
  commands('bypass', [deny('.env', 'Read'), deny('~/.aws', 'Read'), deny('gen/locked/**', 'Write')], {
    deny: [
      'cat .env',
      'wc < ./.env',
      'cp .env a',
      'cat ~/.aws/key',
      'echo > gen/locked/a',
      'cd gen && rm locked/*',
    ],
    ask: ['cat .e*', 'cat $F', 'rm -r gen', 'for a in 1 2; do cat .env.x; cd ..; done'],
    allow: ['cat *.txt', 'echo .env', 'cd sub && cat .env', 'cat gen/locked/a', 'touch gen/a'],
  });

  test('a Write rule allows a redirection', () => {
    expect(bash('default', [allow('logs/**', 'Write')], 'ls > logs/a').behavior).toBe('allow');
  });
});

test('suggested rules allow the line that they were made for', () => {
  const line = 'ls && git add . && git add a && npm run build > logs/out';
  const { suggestedRules } = bash('default', [], line);
  expect(suggestedRules).toEqual([allow('git add:*'), allow('npm run:*'), allow('/w/logs/**', 'Write')]);
  expect(bash('default', suggestedRules, line).behavior).toBe('allow');
});

test('no rule is suggested that is too wide or would not help, and five at most', () => {
  for (const line of ['make', 'python -c x', 'PATH=. npm test', 'rm -rf a']) {
    expect(bash('default', [], line)).toMatchObject({ behavior: 'ask', suggestedRules: [] });
  }
  expect(bash('default', [], 'a a; b b; c c; d d; e e; f f').suggestedRules).toHaveLength(5);
});

test.each([
  ['a long line', 'ls; '.repeat(1_000_000)],
  ['many commands', 'a;'.repeat(50_000)],
  ['many files', `cp ${'a '.repeat(30_000)}${'b'.repeat(4000)}`],
  ['many substitutions', '$('.repeat(50_000)],
  ['deep substitutions', `${'$('.repeat(200)}${'a '.repeat(50_000)}${')'.repeat(200)}`],
  ['deep subshells', '( '.repeat(50_000)],
  ['many wrappers', `${'eval '.repeat(20_000)}ls`],
  ['a long sum', `echo $((${'1+'.repeat(50_000)}1))`],
])('%s is too much to check, and asks', (_, line) => {
  expect(bash('bypass', [deny('git push:*')], line).behavior).toBe('ask');
});
