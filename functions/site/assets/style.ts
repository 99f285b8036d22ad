export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><path d="M7 23a9 9 0 0 1 18 0z" fill="#f59e0b"/><path d="M3 27h26M16 5v4M4.500 11l2.800 2.800M27.500 11l-2.800 2.800" stroke="#ea6a1b" stroke-width="2.600" stroke-linecap="round"/></svg>`;

export const STYLE = `
:root { color-scheme: light dark; --page: #f7f6f3; --card: #fff; --line: #e5e2dc; --shade: #f5f4f0; --text: #1d1f27; --muted: #5d616d;
  --good: #146c3c; --bad: #b4232a; --warn: #865200; --busy: #0b6683; --wait: #6d42b8; --path: #3b4fc4; --plain: #c9d1ee; --mono: ui-monospace, Menlo, Consolas, monospace }
@media (prefers-color-scheme: dark) { :root { --page: #101218; --card: #191c25; --line: #2b2f3c; --shade: #13151c; --text: #e9eaf0; --muted: #a1a6b6;
  --good: #62d394; --bad: #ff9591; --warn: #f2bd5b; --busy: #66cdec; --wait: #c2a5fa; --path: #97a6ff; --plain: #3a4263 } }
.good { --tone: var(--good) } .bad { --tone: var(--bad) } .warn { --tone: var(--warn) } .busy { --tone: var(--busy) }
.wait { --tone: var(--wait) } .path { --tone: var(--path) } .plain { --tone: var(--plain) } .calm { --tone: var(--muted) }
* { box-sizing: border-box } [hidden], #notice:empty, .lede:empty, .actions:empty { display: none !important }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
a { color: var(--path); text-underline-offset: 3px } :focus-visible { outline: 2px solid var(--path); outline-offset: 2px }
h1 { font-size: 1.8rem; line-height: 1.2; letter-spacing: -.02em; margin: .4rem 0 } h2 { font-size: 1rem; margin: 0 0 .6rem } h3 { font-size: .95rem; margin: 0 }
p { margin: 0 } ul, ol { list-style: none; margin: 0; padding: 0 } b { font-weight: 600 } code, pre, textarea { font-family: var(--mono) } code { font-size: .9em }
pre { background: var(--shade); border: 1px solid var(--line); border-radius: 8px; padding: .6rem .8rem; margin: .5rem 0 0; font-size: .8rem; white-space: pre-wrap }
header { background: var(--card); border-bottom: 1px solid var(--line) }
header > div, main { max-width: 72rem; margin: auto; padding: 0 1.25rem } main { padding-block: 1.5rem 5rem }
header > div { display: flex; flex-wrap: wrap; align-items: center; gap: 0 2rem }
.brand { display: flex; align-items: center; gap: .45rem; padding: .6rem 0; color: inherit; font-size: 1.15rem; font-weight: 700; text-decoration: none }
nav { display: flex; gap: 0 1.4rem; flex-wrap: wrap } nav a { padding: .9rem 0 .8rem; color: var(--muted); font-weight: 500; text-decoration: none; border-bottom: 2px solid transparent }
nav a:hover, nav a:not([aria-current=false]) { color: var(--text) } nav a:not([aria-current=false]) { border-color: #ea6a1b }
.jobs { margin: -1rem 0 1rem } .who { margin-left: auto } .who, .muted, .eyebrow, summary { color: var(--muted); font-size: .85rem }
.lede { color: var(--muted); font-size: 1rem; margin-bottom: 1.1rem; white-space: pre-line } .eyebrow .badge { margin-right: .4rem }
.card, .hero { background: var(--card); border: 1px solid var(--line); border-radius: 12px; padding: 1.1rem 1.25rem; margin-bottom: 1rem; min-width: 0 }
.hero { padding: 1.4rem 1.5rem; background: linear-gradient(160deg, color-mix(in srgb, var(--tone) 9%, var(--card)), var(--card) 65%) } .hero h1 { margin-top: .7rem }
.columns { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0 1rem; align-items: start } .even { align-items: stretch }
.split, .inline, .actions, .links, .legend { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem }
.split, .actions { justify-content: space-between } .links, .legend { gap: .2rem 1.1rem } .actions { margin-bottom: 1rem }
.badge, .note { background: color-mix(in srgb, var(--tone) 11%, var(--card)); color: var(--tone) }
.badge { display: inline-block; padding: .08rem .6rem; border-radius: 1rem; font-size: .76rem; font-weight: 600; white-space: nowrap; flex: none }
.note { padding: .6rem .9rem; border-radius: 8px; margin-bottom: .8rem } .empty { color: var(--muted); padding: 1.5rem 0; text-align: center }
#notice { position: fixed; inset: auto 1rem .5rem; max-width: 44rem; margin-inline: auto; border: 1px solid; box-shadow: 0 6px 24px #0003; white-space: pre-line; cursor: pointer }
progress { display: block; appearance: none; width: 100%; height: 8px; margin: 1rem 0 .7rem; border: 0; border-radius: 4px; background: var(--line); overflow: hidden }
::-webkit-progress-bar { background: none } ::-webkit-progress-value { background: var(--tone) } ::-moz-progress-bar { background: var(--tone) }
.rows > li { display: flex; justify-content: space-between; align-items: center; gap: 1rem; padding: .55rem 0 } .rows > li + li { border-top: 1px solid var(--line) }
.gist summary { padding: 0 } .hero h1 { margin-bottom: .6rem } .hero > :last-child { margin-bottom: 0 } .stacked > li { display: block } summary { cursor: pointer; padding-top: .5rem }
svg { display: block; width: 100% } svg svg { width: auto } rect, circle { fill: var(--tone) } text { fill: var(--muted); font-size: 11.5px } .track { fill: var(--line) } .panel { fill: var(--shade) }
.timeline li, .ranking li { display: grid; grid-template-columns: 12rem 6rem 1fr 4.2rem; gap: 0 .7rem; align-items: center; padding: .2rem 0; font-size: .88rem }
.timeline .badge { justify-self: start } .timeline .split { grid-column: 3 } .timeline li > span:last-child, .ranking li > span:last-child { text-align: right }
.ranking { margin-top: .6rem } .ranking li { grid-template-columns: minmax(0, 3fr) minmax(0, 2fr) 5rem }
.gantt, .chart { display: grid; grid-template-columns: 4.2rem minmax(0, 1fr) } .gantt { min-width: 44rem; content-visibility: auto; contain-intrinsic-height: auto 10rem } .chart svg { overflow: visible }
.wide { stroke: var(--card); rx: 4px } .label { pointer-events: none } .label text { fill: var(--card) } .plain + .label text { fill: var(--text) }
.legend { margin: .5rem 0; font-size: .8rem; color: var(--muted) }
.legend span::before { content: ""; display: inline-block; width: .65rem; height: .65rem; margin-right: .35rem; border-radius: 3px; background: var(--tone) }
.scroll { overflow-x: auto } table { width: 100%; border-collapse: collapse; font-size: .9rem } .scroll table { white-space: nowrap } td code { white-space: normal }
th { color: var(--muted); font-size: .8rem; font-weight: 500; text-align: left } th, td { padding: .45rem 1rem .45rem 0 } td { border-top: 1px solid var(--line) }
.diff { table-layout: fixed; margin: .8rem 0; border: 1px solid var(--line) } .diff th { background: var(--shade); padding: .4rem .7rem }
.diff td { border: 0; padding: 0 .7rem; font: .8rem/1.7 var(--mono); white-space: pre-wrap; vertical-align: top } .diff tr > * + * { border-left: 1px solid var(--line) }
del, ins { text-decoration: none } td:has(del) { background: color-mix(in srgb, var(--bad) 14%, var(--card)) } td:has(ins) { background: color-mix(in srgb, var(--good) 16%, var(--card)) }
fieldset { border: 0; margin: 0; padding: 0; min-width: 0 } :disabled :is(button, input, select, textarea) { opacity: .55; cursor: not-allowed }
button, .button, input, select, textarea { max-width: 100%; padding: .42rem .8rem; border: 1px solid color-mix(in srgb, var(--muted) 45%, var(--card)); border-radius: 8px; background: var(--card); color: var(--text); font-size: .9rem; line-height: 1.4 }
button, input, select { font-family: inherit } ::placeholder { color: var(--muted) }
button, .button { display: inline-block; font-weight: 600; text-decoration: none; cursor: pointer } button:hover, .button:hover { border-color: var(--text) }
.primary { background: var(--path); border-color: var(--path); color: var(--card) } .danger { color: var(--bad) }
.fields label { display: block; margin-top: .9rem; font-weight: 500 } .fields label:not(.tick) > * { display: block; width: 100%; margin: .25rem 0 } .fields .tick { display: flex; align-items: baseline; gap: .5rem } .tick input { margin: 0; flex: none } .fields .note { margin-top: 1rem }
.choices { display: grid; grid-template-columns: repeat(auto-fit, minmax(13rem, 1fr)); gap: 1rem } .choices p { margin-top: .35rem; color: var(--muted); font-size: .85rem }
#log pre { max-height: 24rem; min-height: 4rem; overflow: auto } #log pre div { padding-left: 10ch; text-indent: -10ch } #log time { margin-right: 2ch; color: var(--muted) }
.outcome { font-size: .9rem; white-space: pre-line } #outcomes .rows > li > div, .caveats > li > div { min-width: 0 } .caveats > li { align-items: start } .caveats form { margin-top: .5rem }
.caveats label { color: var(--muted); font-size: .85rem; white-space: nowrap } .reaching { margin-top: .2rem; font-size: .85rem } .reaching span { color: var(--tone); font-weight: 600 } .hero form { margin-top: .8rem }
.is-error { color: var(--bad) } .is-warn { color: var(--warn) } .is-debug { color: var(--muted) }
@media (max-width: 46rem) { h1 { font-size: 1.4rem } header > div, main { padding-inline: .8rem } header nav { order: 1; width: 100%; gap: 0 .55rem; justify-content: space-between; font-size: .85rem } header nav a { padding-block: .4rem .6rem }
  .columns { display: block } .card, .hero { padding: 1rem } .timeline li { grid-template-columns: 1fr auto 3.8rem; gap: .15rem .5rem }
  .diff td { padding: 0 .35rem; font-size: .7rem } .timeline svg { grid-area: 2 / 1 / auto / -1 } .timeline .split { grid-column: 1 / -1 } }
`;
