/** The part of a DOM node that the rules for Markdown read. */
export interface Element {
  readonly nodeName: string;
  readonly textContent: string;
  readonly outerHTML: string;
  readonly parentNode: Element;
  readonly firstChild: Element | null;
  readonly nextSibling: Element | null;
  readonly childElementCount: number;
  /** Set by Turndown. */
  readonly isBlock: boolean;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | undefined;
  querySelectorAll(selector: string): ArrayLike<Element>;
  closest(selector: string): Element | null;
}
